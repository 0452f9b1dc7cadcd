package harness

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/respjson"

	"labctl.invalid/labctl.git/internal/gateway"
	"labctl.invalid/labctl.git/internal/ledger"
)

// openAI speaks Chat Completions.
type openAI struct {
	service openai.ChatCompletionService
	model   string
	tools   []openai.ChatCompletionToolUnionParam
}

func newOpenAI(endpoint Endpoint, client *http.Client, offers []gateway.Offer) *openAI {
	// Unlike a whole client, a service reads nothing from the environment and has no URL of its own.
	m := &openAI{model: endpoint.Model, service: openai.NewChatCompletionService(
		option.WithBaseURL(endpoint.URL+"/v1/"), option.WithAPIKey(endpoint.Token),
		option.WithHTTPClient(client), option.WithMaxRetries(0), option.WithRequestTimeout(requestTimeout),
	)}
	for _, offer := range offers {
		m.tools = append(m.tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: offer.Name, Description: openai.String(offer.Description), Parameters: offer.Schema,
		}))
	}
	return m
}

func (m *openAI) ask(ctx context.Context, c *conversation) (*turn, error) {
	messages := []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(Prompt), openai.UserMessage(c.opening())}
	for _, t := range c.turns {
		messages = append(messages, t.said.(openai.ChatCompletionMessageParamUnion))
		for _, result := range t.results {
			messages = append(messages, openai.ToolMessage(result.Text, result.ID))
		}
		if len(t.calls) == 0 {
			messages = append(messages, openai.UserMessage(reminder))
		}
	}
	completion, err := m.service.New(ctx, openai.ChatCompletionNewParams{
		Model: m.model, Messages: messages, Tools: m.tools, MaxCompletionTokens: openai.Int(c.maxAnswer),
	})
	if refusal, ok := errors.AsType[*openai.Error](err); ok {
		return nil, &apiError{refusal.StatusCode, refusal.RawJSON()}
	} else if err != nil {
		return nil, err
	}
	if len(completion.Choices) == 0 {
		return nil, errors.New("the answer has no choices")
	}
	t := openAITurn(c, completion.Choices[0])
	if completion.Choices[0].FinishReason == "length" {
		t.cutAt = completion.Usage.CompletionTokens
	}
	return t, nil
}

func openAITurn(c *conversation, choice openai.ChatCompletionChoice) *turn {
	message := choice.Message
	t := &turn{refused: message.Refusal != "" || choice.FinishReason == "content_filter"}
	var said openai.ChatCompletionAssistantMessageParam
	said.SetExtraFields(extra(message.JSON.ExtraFields, "reasoning_content"))
	for _, written := range message.ToolCalls {
		call := c.add(t, ledger.ToolCall{ID: written.ID, Name: written.Function.Name, Arguments: written.Function.Arguments})
		said.ToolCalls = append(said.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
			ID: call.ID, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: call.Arguments},
		}})
	}
	if strings.TrimSpace(message.Content) != "" {
		said.Content.OfString = openai.String(message.Content)
	} else if len(t.calls) == 0 {
		said.Content.OfString = openai.String(silence)
	}
	t.said = openai.ChatCompletionMessageParamUnion{OfAssistant: &said}
	return t
}

// extra returns a field that is not OpenAI's own, if the server sent it. Those that do want it back.
func extra(fields map[string]respjson.Field, key string) map[string]any {
	var text string
	if json.Unmarshal([]byte(fields[key].Raw()), &text) != nil || text == "" {
		return nil
	}
	return map[string]any{key: text}
}
