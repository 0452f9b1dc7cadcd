package broker

import (
	"fmt"
	"maps"
	"slices"

	"labctl.invalid/labctl.git/internal/base/yamlfile"
	"labctl.invalid/labctl.git/internal/ledger"
)

const pricesVersion = 1

// Price is in US dollars for a million tokens.
type Price struct{ Input, CachedInput, CacheWrite, CacheWriteHour, Output float64 }

// Prices are those of one file.
type Prices struct {
	Digest string

	path   string
	models map[string]Price
}

type pricesFile struct {
	Version int `yaml:"version" required:"true"`
	Models  map[string]struct {
		Input          float64  `yaml:"input" required:"true"`
		Output         float64  `yaml:"output" required:"true"`
		CachedInput    *float64 `yaml:"cached_input"`
		CacheWrite     *float64 `yaml:"cache_write"`
		CacheWriteHour *float64 `yaml:"cache_write_1h"`
	} `yaml:"models" required:"true"`
}

// LoadPrices reads a file of prices, and reports all that is wrong with it.
func LoadPrices(path string) (*Prices, error) {
	text, err := yamlfile.ReadText(path)
	if err != nil {
		return nil, err
	}
	var file pricesFile
	doc, err := yamlfile.Decode(path, text, &file)
	if file.Version > pricesVersion {
		return nil, fmt.Errorf("%s: the prices have version %d, and this labctl reads up to %d; upgrade labctl", path, file.Version, pricesVersion)
	}
	if err != nil {
		return nil, err
	}
	if file.Version < 1 {
		doc.Problemf("version", "got %d, want %d", file.Version, pricesVersion)
	}
	prices := &Prices{Digest: ledger.Digest(text), path: path, models: map[string]Price{}}
	for name, given := range file.Models {
		read := func(key string, value *float64, otherwise float64) float64 {
			if value == nil {
				return otherwise
			}
			if !(*value >= 0 && *value <= 1e6) {
				doc.Problemf("models."+name+"."+key, "got %v, want the dollars for a million tokens", *value)
			}
			return *value
		}
		p := Price{Input: read("input", &given.Input, 0), Output: read("output", &given.Output, 0)}
		p.CachedInput, p.CacheWrite = read("cached_input", given.CachedInput, p.Input), read("cache_write", given.CacheWrite, p.Input)
		p.CacheWriteHour = read("cache_write_1h", given.CacheWriteHour, p.CacheWrite)
		prices.models[name] = p
	}
	return prices, doc.Err()
}

// Of returns a model's price.
func (p *Prices) Of(model string) (*Price, error) {
	price, ok := p.models[model]
	if !ok {
		return nil, fmt.Errorf("%s: models: there is no price for %q%s", p.path, model, yamlfile.Hint(model, slices.Sorted(maps.Keys(p.models))))
	}
	return &price, nil
}

// usage is the tokens of one exchange. The cached and the written are parts of input.
type usage struct{ input, cached, written, writtenHour, output int64 }

func (p Price) of(u usage) float64 {
	fresh := max(0, u.input-u.cached-u.written-u.writtenHour)
	return (float64(fresh)*p.Input + float64(u.cached)*p.CachedInput + float64(u.written)*p.CacheWrite +
		float64(u.writtenHour)*p.CacheWriteHour + float64(u.output)*p.Output) / 1e6
}

// ceiling is the most that so many tokens can cost.
func (p Price) ceiling(input, output int64) float64 {
	return (float64(input)*max(p.Input, p.CachedInput, p.CacheWrite, p.CacheWriteHour) + float64(output)*p.Output) / 1e6
}
