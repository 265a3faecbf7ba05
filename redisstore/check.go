package redisstore

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/a2apush/a2apush/store"
)

// ErrVolatile means that Redis, as it is set up, could lose what it has acknowledged.
var ErrVolatile = errors.New("redis could lose acknowledged data")

// The checks that [Options.Accept] can waive.
const (
	acceptUnsynced = "unsynced"
	acceptNoAOF    = "no-aof"
)

// checkServer refuses a primary that cannot keep the store at all.
func (s *backend) checkServer(ctx context.Context, p *primary, state info) error {
	version := state["Server"]["redis_version"]
	if major, err := strconv.Atoi(strings.Split(version, ".")[0]); err == nil && major < 7 {
		return fmt.Errorf("redis at %s is version %s, and a2apush needs 7.0 or later", p.name, version)
	}
	if state.isReplica() {
		return p.failure(errors.New("it is a read-only replica; name its primary"))
	}
	return s.checkPermissions(ctx, p)
}

// neededCommands are those that a2apush sends, with K for a key. Scripts do not roll back, so
// finding out later that one is forbidden could leave half a commit.
var neededCommands = []string{
	"EVALSHA sha 1 K", "HGET K f", "HMGET K f", "HGETALL K", "HKEYS K", "HSTRLEN K f", "HSCAN K 0", "HSET K f v", "HDEL K f", "HINCRBY K f 1",
	"ZADD K 0 m", "ZREM K m", "ZRANGEBYLEX K - +", "ZREVRANGEBYLEX K + -", "ZLEXCOUNT K - +",
	"SCAN 0", "TYPE K", "RENAMENX K K", "SET K v", "UNLINK K", "PEXPIRE K 1",
}

// permissionsSource returns those of the commands in ARGV that the user may not run, or that the
// server does not have. It runs none of them.
const permissionsSource = `
local forbidden = {}
for _, line in ipairs(ARGV) do
  local words = {}
  for word in string.gmatch(line, '%S+') do table.insert(words, word) end
  local known, allowed = pcall(redis.acl_check_cmd, unpack(words))
  if not (known and allowed) then table.insert(forbidden, words[1]) end
end
return forbidden`

func (s *backend) checkPermissions(ctx context.Context, p *primary) error {
	args := []any{"eval", permissionsSource, 0}
	for _, command := range neededCommands {
		for _, key := range []string{format2.hash(store.System), stateKey} {
			args = append(args, strings.ReplaceAll(command, " K", " "+key))
		}
	}
	if s.replicas() > 0 || s.adoptsReplicas() {
		args = append(args, "WAIT 1 1")
	}
	forbidden := redis.NewStringSliceCmd(ctx, args...)
	if err := p.do(ctx, forbidden); err != nil || len(forbidden.Val()) == 0 {
		return err
	}
	names := slices.Compact(forbidden.Val())
	return fmt.Errorf("redis at %s does not let this user run %s on the keys a2apush:*. Add `~a2apush:* +%s` to the user's ACL",
		p.name, strings.Join(names, ", "), strings.ToLower(strings.Join(names, " +")))
}

// checkDurability refuses a primary that could lose a commit that is neither synced nor replicated.
func (s *backend) checkDurability(ctx context.Context, p *primary, l *lane, state info) error {
	var faults, settings []string
	waiver := "--redis-volatile"
	alone, logged := s.replicas() == 0, state.number("Persistence", "aof_enabled") == 1
	mustSync := alone && !s.accepts(acceptUnsynced)
	switch {
	case !logged && (alone || !s.accepts(acceptNoAOF)):
		faults, settings = []string{"has no append-only file"}, []string{"appendonly yes"}
		if mustSync {
			settings = append(settings, "appendfsync always")
		}
		if !alone {
			waiver = "--redis-accept " + acceptNoAOF
		} else if s.accepts(acceptNoAOF) {
			faults[0] += ", and no replica is waited for, which --redis-accept no-aof needs"
		}
	case mustSync:
		fault, err := p.syncFault(ctx, l)
		if err != nil {
			return err
		}
		if fault != "" {
			faults = []string{fault + ", and no replica is waited for"}
			settings = []string{"appendfsync always no-appendfsync-on-rewrite no"}
			waiver = "--redis-accept " + acceptUnsynced
		}
	}
	if policy := state["Memory"]["maxmemory_policy"]; strings.HasPrefix(policy, "allkeys-") && state.number("Memory", "maxmemory") > 0 {
		faults = append(faults, "may evict any key (maxmemory-policy "+policy+")")
		settings, waiver = append(settings, "maxmemory-policy noeviction"), "--redis-volatile"
	}
	if len(faults) == 0 {
		return nil
	}
	address := p.name
	if s.target.MasterName != "" {
		address = *p.connections.remote.Load()
	}
	return fmt.Errorf("%w: the server at %s %s. Run `%s CONFIG SET %s` and put the same in its configuration, or accept the risk with %s",
		ErrVolatile, address, strings.Join(faults, " and "), s.target.redisCLI(address), strings.Join(settings, " "), waiver)
}

func (s *backend) accepts(risk string) bool { return slices.Contains(s.options.Accept, risk) }

// redisCLI returns the command that reaches a server. It asks for the password.
func (t *target) redisCLI(address string) string {
	command := "redis-cli -s " + address
	if host, port, err := net.SplitHostPort(address); err == nil {
		command = "redis-cli -h " + host + " -p " + port
	}
	if t.TLSConfig != nil {
		command += " --tls" + t.tlsFlags
	}
	if t.Username != "" {
		command += " --user " + t.Username
	}
	if t.Password != "" {
		command += " --askpass"
	}
	return command
}
