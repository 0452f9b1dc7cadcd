package secops

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"time"

	"labctl.invalid/labctl.git/internal/base/atomicfile"
)

// Ask puts a prompt to a model and returns its answer.
type Ask = func(ctx context.Context, prompt string) (string, error)

const (
	judgeTimeout = 10 * time.Minute
	maxAnswer    = 1 << 20

	answerFormat = `
== Answer ==
Reply with one JSON object and nothing else, with an entry for each item:
{"marks":[{"item":"ITEM","mark":"hit, partial or miss","why":"one line"}]}
`
)

// Judge asks about each case that the marks at path do not cover, and saves
// after each, so that a second call takes up where a failed one stopped. A
// case whose answer cannot be read stays unjudged. It returns how many items
// are marked.
func Judge(ctx context.Context, path, model string, ask Ask, cases []*Case) (int, error) {
	if model == "" {
		return 0, errors.New("a judge's marks need the model's name")
	}
	marks, err := ReadMarks(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	if slices.ContainsFunc(marks, func(m Mark) bool { return m.Model != model }) {
		return 0, fmt.Errorf("%s holds marks that are not %s's; choose another file", path, model)
	}
	var unreadable []error
	for _, c := range cases {
		if standing(marks, c.Items[0].Item) != nil {
			continue
		}
		bounded, cancel := context.WithTimeout(ctx, judgeTimeout)
		answer, err := ask(bounded, c.Text+answerFormat)
		cancel()
		if err != nil {
			return len(marks), fmt.Errorf("asking the judge about case %s: %w", c.ID, err)
		}
		added, err := c.readAnswer(answer, model)
		if err != nil {
			unreadable = append(unreadable, fmt.Errorf("case %s stays unjudged: %w", c.ID, err))
			continue
		}
		marks = append(marks, added...)
		if err := atomicfile.Write(path, EncodeMarks(marks), 0o600); err != nil {
			return len(marks), err
		}
	}
	return len(marks), errors.Join(unreadable...)
}

// readAnswer takes a mark for each of the case's items, and nothing else: no
// total, and no mark for another case. Prose around the JSON is ignored.
func (c *Case) readAnswer(answer, model string) ([]Mark, error) {
	var reply struct{ Marks []Mark }
	for rest := answer; len(reply.Marks) == 0; rest = rest[1:] {
		start := strings.IndexByte(rest, '{')
		if start < 0 {
			return nil, fmt.Errorf("the answer holds no JSON with marks: %.80q", answer)
		}
		rest = rest[start:]
		_ = json.NewDecoder(strings.NewReader(rest)).Decode(&reply) // the next brace may do better
	}
	var marks []Mark
	for _, item := range c.Items {
		i := slices.IndexFunc(reply.Marks, func(m Mark) bool { return m.Item == item.Item })
		if i < 0 {
			return nil, fmt.Errorf("the answer has no mark for %s", item.Item)
		}
		mark := Mark{Item: item.Item, Status: strings.ToLower(reply.Marks[i].Status), Why: reply.Marks[i].Why, Model: model}
		if _, ok := shares[mark.Status]; !ok {
			return nil, fmt.Errorf("the mark for %s is %.40q, not hit, partial or miss", item.Item, mark.Status)
		}
		marks = append(marks, mark)
	}
	return marks, nil
}

// Command returns a judge that runs a program, with the prompt on its standard
// input and the answer on its standard output.
func Command(argv []string, stderr io.Writer) Ask {
	return func(ctx context.Context, prompt string) (string, error) {
		var answer cappedBuffer
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = strings.NewReader(prompt), &answer, stderr, time.Second
		if err := cmd.Run(); err != nil {
			return "", fmt.Errorf("running %s: %w", argv[0], err)
		}
		return string(answer), nil
	}
}

type cappedBuffer []byte

func (b *cappedBuffer) Write(data []byte) (int, error) {
	if len(*b)+len(data) > maxAnswer {
		return 0, errors.New("the answer is longer than 1 MiB")
	}
	*b = append(*b, data...)
	return len(data), nil
}

// Endpoint returns a judge behind an OpenAI-compatible API, given its base URL.
func Endpoint(base, model, key string) (Ask, error) {
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the judge's address must be an http or https URL, such as http://127.0.0.1:11434/v1")
	}
	if !strings.HasSuffix(u.Path, "/chat/completions") {
		u = u.JoinPath("chat/completions")
	}
	return func(ctx context.Context, prompt string) (string, error) {
		body, _ := json.Marshal(map[string]any{"model": model, "messages": []map[string]string{{"role": "user", "content": prompt}}})
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), bytes.NewReader(body))
		if err != nil {
			return "", err
		}
		request.Header.Set("Content-Type", "application/json")
		if key != "" {
			request.Header.Set("Authorization", "Bearer "+key)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		return readCompletion(response, key)
	}, nil
}

func readCompletion(response *http.Response, key string) (string, error) {
	var body cappedBuffer
	if _, err := io.Copy(&body, response.Body); err != nil {
		return "", err
	}
	var completion struct {
		Choices []struct{ Message struct{ Content string } }
	}
	if response.StatusCode == http.StatusOK && json.Unmarshal(body, &completion) == nil && len(completion.Choices) > 0 {
		return completion.Choices[0].Message.Content, nil
	}
	text := string(body)
	if key != "" {
		text = strings.ReplaceAll(text, key, "[key]")
	}
	return "", fmt.Errorf("got %s and no completion: %.200q", response.Status, text)
}
