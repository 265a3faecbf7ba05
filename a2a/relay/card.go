package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
)

const maxCardBytes = 1 << 20

var wellKnownPaths = []string{"/.well-known/agent-card.json", "/.well-known/agent.json"}

// card is an agent card of either generation. Its security and signatures stay unread, so
// that a scheme which the SDK cannot parse does not hide the agent.
type card struct {
	sdk.AgentCard
	Schemes      json.RawMessage `json:"securitySchemes"`
	Requirements json.RawMessage `json:"securityRequirements"`
	Signatures   json.RawMessage `json:"signatures"`
	Skills       []struct {
		sdk.AgentSkill
		Requirements json.RawMessage `json:"securityRequirements"`
	} `json:"skills"`

	// The interfaces of a 0.3 card.
	URL        string `json:"url"`
	Transport  string `json:"preferredTransport"`
	Additional []struct {
		URL       string `json:"url"`
		Transport string `json:"transport"`
	} `json:"additionalInterfaces"`

	source *url.URL
	// base is the escaped path that the card describes: where its well-known path begins.
	base string
}

// description is the card without what belongs to the upstream's own address and keys.
func (c *card) description() *sdk.AgentCard {
	description := c.AgentCard
	description.SupportedInterfaces = nil
	description.Capabilities.ExtendedAgentCard = false
	description.Capabilities.Extensions = slices.Clone(c.Capabilities.Extensions)
	description.DefaultInputModes = slices.Clone(c.DefaultInputModes)
	description.DefaultOutputModes = slices.Clone(c.DefaultOutputModes)
	description.Skills = make([]sdk.AgentSkill, len(c.Skills))
	for i, skill := range c.Skills {
		description.Skills[i] = skill.AgentSkill
	}
	return &description
}

// interfaces lists every interface of the card, those of the 0.3 fields last.
func (c *card) interfaces() []sdk.AgentInterface {
	var all []sdk.AgentInterface
	for _, offered := range c.SupportedInterfaces {
		if offered != nil {
			all = append(all, *offered)
		}
	}
	legacy := func(url, transport string) {
		if url != "" {
			all = append(all, sdk.AgentInterface{URL: url, ProtocolBinding: sdk.TransportProtocol(transport), ProtocolVersion: "0.3"})
		}
	}
	legacy(c.URL, c.Transport)
	for _, offered := range c.Additional {
		legacy(offered.URL, offered.Transport)
	}
	return all
}

// cardPlace is a path where the card may be, and the path that a card there describes.
type cardPlace struct{ path, base string }

// cardPlaces lists where to look, nearest first: the address may be the agent's base, its
// card, or an endpoint somewhere below its base.
func cardPlaces(address *url.URL) []cardPlace {
	path := trimmedPath(address)
	var places []cardPlace
	wellKnown := func(base string) {
		for _, suffix := range wellKnownPaths {
			places = append(places, cardPlace{base + suffix, base})
		}
	}
	if base, _, found := strings.Cut(path, "/.well-known/"); found {
		places = append(places, cardPlace{path, base})
		wellKnown(base)
		return places
	}
	itself := cardPlace{address.EscapedPath(), parent(path)}
	if strings.HasSuffix(path, ".json") {
		return []cardPlace{{path, itself.base}}
	}
	wellKnown(path)
	places = append(places, itself)
	for path != "" {
		path = parent(path)
		wellKnown(path)
	}
	return places
}

func parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }

// fetchCard finds the upstream's card. A place that is failing ends the search, because a
// card further up may describe another agent.
func (u *upstream) fetchCard(ctx context.Context) (*card, error) {
	var why error
	for _, place := range cardPlaces(u.address) {
		found, err := u.cardAt(ctx, withPath(u.address, place.path))
		if err == nil {
			found.base = place.base
			return found, nil
		}
		var status *statusError
		switch {
		case errors.As(err, &status) && status.code == http.StatusNotFound:
		case status != nil && !status.temporary(), errors.Is(err, errMalformed):
			if why == nil {
				why = err
			}
		default:
			return nil, err
		}
	}
	if why == nil {
		return nil, errNoCard
	}
	return nil, fmt.Errorf("%w: %w", errNoCard, why)
}

func (u *upstream) cardAt(ctx context.Context, source *url.URL) (*card, error) {
	header := http.Header{"Accept": {"application/json"}}
	header.Set(sdk.SvcParamVersion, string(sdk.Version))
	response, err := u.request(ctx, http.MethodGet, source, header, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := readAtMost(response.Body, maxCardBytes)
	if response.StatusCode != http.StatusOK {
		return nil, newStatusError(response)
	}
	if err != nil {
		return nil, err
	}
	found := &card{source: source}
	// A field of the wrong type, such as a numeric version, is left empty.
	var mistyped *json.UnmarshalTypeError
	if err := json.Unmarshal(body, found); err != nil && !errors.As(err, &mistyped) {
		return nil, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if len(found.interfaces()) == 0 {
		return nil, fmt.Errorf("%w: the card names no endpoint", errMalformed)
	}
	return found, nil
}
