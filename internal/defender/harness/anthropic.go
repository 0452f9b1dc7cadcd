package harness

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// anthropicModel speaks Messages.
type anthropicModel struct {
	service anthropic.MessageService
	model   string
	tools   []anthropic.ToolUnionParam
}

func newAnthropic(endpoint Endpoint, client *http.Client, offers []gateway.Offer) *anthropicModel {
	// Unlike a whole client, a service looks for no credentials and has no URL of its own.
	m := &anthropicModel{model: endpoint.Model, service: anthropic.NewMessageService(
		option.WithBaseURL(endpoint.URL+"/"), option.WithAPIKey(endpoint.Token), option.WithoutOpenTelemetry(),
		option.WithHTTPClient(client), option.WithMaxRetries(0), option.WithRequestTimeout(requestTimeout),
	)}
	for _, offer := range offers {
		required, _ := offer.Schema["required"].([]string)
		m.tools = append(m.tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: offer.Name, Description: anthropic.String(offer.Description),
			InputSchema: anthropic.ToolInputSchemaParam{Properties: offer.Schema["properties"], Required: required},
		}})
	}
	return m
}

func (m *anthropicModel) ask(ctx context.Context, c *conversation) (*turn, error) {
	messages := []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(c.opening()))}
	for _, t := range c.turns {
		var reply []anthropic.ContentBlockParamUnion
		for _, result := range t.results {
			reply = append(reply, anthropic.NewToolResultBlock(result.ID, result.Text, false))
		}
		if len(t.calls) == 0 {
			reply = append(reply, anthropic.NewTextBlock(reminder))
		}
		messages = append(messages, t.said.(anthropic.MessageParam), anthropic.NewUserMessage(reply...))
	}
	message, err := m.service.New(ctx, anthropic.MessageNewParams{
		Model: m.model, System: []anthropic.TextBlockParam{{Text: Prompt}}, Messages: messages, Tools: m.tools, MaxTokens: c.maxAnswer,
		CacheControl: anthropic.NewCacheControlEphemeralParam(), // OpenAI caches without being asked.
	})
	if refusal, ok := errors.AsType[*anthropic.Error](err); ok {
		return nil, &apiError{refusal.StatusCode, refusal.RawJSON()}
	} else if err != nil {
		return nil, err
	}
	if message.StopReason == anthropic.StopReasonModelContextWindowExceeded {
		return nil, errContextFull
	}
	return anthropicTurn(c, message), nil
}

func anthropicTurn(c *conversation, message *anthropic.Message) *turn {
	t := &turn{refused: message.StopReason == anthropic.StopReasonRefusal}
	if message.StopReason == anthropic.StopReasonMaxTokens {
		t.cutAt = message.Usage.OutputTokens
	}
	var said []anthropic.ContentBlockParamUnion
	spoke := false
	for _, block := range message.Content {
		switch {
		case block.Type == "tool_use":
			call := c.add(t, ledger.ToolCall{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
			said, spoke = append(said, anthropic.NewToolUseBlock(call.ID, json.RawMessage(call.Arguments), call.Name)), true
		case block.Type != "text":
			said = append(said, block.ToParam())
		case strings.TrimSpace(block.Text) != "":
			said, spoke = append(said, anthropic.NewTextBlock(block.Text)), true
		}
	}
	if !spoke {
		said = append(said, anthropic.NewTextBlock(silence))
	}
	t.said = anthropic.NewAssistantMessage(said...)
	return t
}
