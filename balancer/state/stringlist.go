package state

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// StringList is a list of texts that can be compared with ==, as every stored
// record must be. It is stored as a JSON array. Empty texts are left out.
type StringList string

// No valid UTF-8 text holds this byte.
const wordBreak = "\xff"

// StringListOf makes a list.
func StringListOf(list []string) StringList {
	if len(list) == 1 {
		return StringList(strings.ToValidUTF8(list[0], "\uFFFD"))
	}
	var b strings.Builder
	for _, s := range list {
		if s == "" {
			continue
		}
		if b.Len() > 0 {
			b.WriteString(wordBreak)
		}
		b.WriteString(strings.ToValidUTF8(s, "\uFFFD"))
	}
	return StringList(b.String())
}

// All yields the texts in order.
func (w StringList) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := string(w); rest != ""; {
			var word string
			word, rest, _ = strings.Cut(rest, wordBreak)
			if !yield(word) {
				return
			}
		}
	}
}

// List returns the texts.
func (w StringList) List() []string { return w.AppendTo(nil) }

// AppendTo appends the texts to a list.
func (w StringList) AppendTo(list []string) []string {
	for word := range w.All() {
		list = append(list, word)
	}
	return list
}

// Len is the number of texts.
func (w StringList) Len() int { return min(len(w), strings.Count(string(w), wordBreak)+1) }

// Has reports whether the list holds a text.
func (w StringList) Has(text string) bool {
	for word := range w.All() {
		if word == text {
			return true
		}
	}
	return false
}

// With returns the list with those of the texts added that it lacks.
func (w StringList) With(texts []string) StringList {
	if len(texts) == 0 || len(texts) == 1 && string(w) == texts[0] {
		return w
	}
	list := w.List()
	known := make(map[string]bool, len(list))
	for _, text := range list {
		known[text] = true
	}
	for _, text := range texts {
		if text = strings.ToValidUTF8(text, "\uFFFD"); !known[text] {
			list, known[text] = append(list, text), true
		}
	}
	return StringListOf(list)
}

// Where returns the texts that pass a test.
func (w StringList) Where(test func(string) bool) StringList {
	var few [4]string
	all := w.AppendTo(few[:0])
	if kept := slices.DeleteFunc(all, func(text string) bool { return !test(text) }); len(kept) < len(all) {
		return StringListOf(kept)
	}
	return w
}

// MarshalJSONTo implements json.MarshalerTo.
func (w StringList) MarshalJSONTo(e *jsontext.Encoder) error {
	err := e.WriteToken(jsontext.BeginArray)
	for word := range w.All() {
		err = cmp.Or(err, e.WriteToken(jsontext.String(word)))
	}
	return cmp.Or(err, e.WriteToken(jsontext.EndArray))
}

// MarshalJSON is the same for encoding/json.
func (w StringList) MarshalJSON() ([]byte, error) { return json.Marshal(w.List()) }

// UnmarshalJSON implements json.Unmarshaler.
func (w *StringList) UnmarshalJSON(data []byte) error {
	var list []string
	err := json.Unmarshal(data, &list)
	*w = StringListOf(list)
	return err
}
