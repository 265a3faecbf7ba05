package tools

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2apush/a2apush/internal/apierr"
	"github.com/a2apush/a2apush/internal/auth"
	"github.com/a2apush/a2apush/internal/httpapi"
	"github.com/a2apush/a2apush/internal/limits"
)

const mcpInstructions = "Call register_agent once, and keep its token. Send that as Authorization: Bearer TOKEN with every " +
	"other call. Poll whoami until the status is no longer pending."

// callerKey carries a request's caller through the SDK, whose handlers see only a context.
type callerKey struct{}

// MCP serves the tools over streamable HTTP. It keeps no sessions, so any node can answer.
func (b *Box) MCP(version string, logger *slog.Logger) httpapi.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "a2apush", Version: version}, &mcp.ServerOptions{
		Instructions: mcpInstructions,
		// The list never changes, so no client has a reason to hold a stream open.
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	for _, t := range b.tools {
		server.AddTool(t.mcpTool(), func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			answer, err := b.Call(ctx, ctx.Value(callerKey{}).(*auth.Caller), t.name, request.Params.Arguments)
			if err == nil {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(answer)}}, StructuredContent: answer}, nil
			}
			refusal, known := apierr.Of(err)
			if !known {
				logger.Error("request failed", "tool", t.name, "error", err)
			}
			return &mcp.CallToolResult{
				IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: refusal.Message}},
				StructuredContent: map[string]*apierr.Error{"error": refusal},
			}, nil
		})
	}
	transport := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: limits.SmallWork,
		// That check would refuse all that a reverse proxy on this host forwards. It guards servers
		// that trust local callers, and this one trusts only tokens.
		DisableLocalhostProtection: true,
	})
	return func(w http.ResponseWriter, r *http.Request) error {
		caller, err := b.callers.Caller(r)
		if err != nil {
			return err
		}
		body, err := httpapi.Body(w, r, limits.SmallWork) // The SDK would refuse it in plain text.
		if err != nil {
			return err
		}
		r = r.Clone(context.WithValue(r.Context(), callerKey{}, &caller))
		r.Body = io.NopCloser(bytes.NewReader(body))
		// The SDK insists on both types, although every answer here is JSON.
		r.Header.Set("Accept", "application/json, text/event-stream")
		transport.ServeHTTP(w, r)
		return nil
	}
}

func (t *tool) mcpTool() *mcp.Tool {
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, given := range t.arguments {
		property := &jsonschema.Schema{Type: "string", Description: given.about}
		if given.object {
			property.Type = "object"
		}
		for _, choice := range given.choices {
			property.Enum = append(property.Enum, choice)
		}
		schema.Properties[given.name] = property
		if given.required {
			schema.Required = append(schema.Required, given.name)
		}
	}
	return &mcp.Tool{
		Name: t.name, Title: t.title, Description: t.about, InputSchema: schema,
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: t.effect == reads, DestructiveHint: new(t.effect == destroys)},
	}
}
