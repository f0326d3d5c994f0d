package workload

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func read(text string) (Workload, error) {
	w, err := Read(strings.NewReader(text), time.UTC)
	for i := range w.Jobs {
		w.Jobs[i].line = 0
	}
	return w, err
}

func TestJSONLinesAreReadWithDefaults(t *testing.T) {
	w, err := read("\uFEFF" + `{"id": "a", "submit": 120, "group": "light", "tasks": [810, 795]}` + "\r\n\r\n" +
		`{"id": "b", "submit": 0, "group": "comp", "priority": 0, "tasks": [5], "after": ["a"], "batch": "sh010"}`)
	want := []Job{
		{ID: "a", Submit: 120, Group: "light", Priority: 50, Tasks: []float64{810, 795}},
		{ID: "b", Group: "comp", Tasks: []float64{5}, After: []string{"a"}, Batch: "sh010"},
	}
	if err != nil || !reflect.DeepEqual(w.Jobs, want) || w.Start != 0 {
		t.Errorf("got %+v, %v", w, err)
	}
}

const cleanCSV = "id,submit,group,frames,seconds per frame\na,2025-03-31 09:30,light,2,1200.5\nb,2025-04-01 14:00,comp,1,90\n"

func TestATableIsTheSameHoweverItIsSaved(t *testing.T) {
	first := float64(time.Date(2025, 3, 31, 9, 30, 0, 0, time.UTC).Unix())
	want := []Job{
		{ID: "a", Submit: first, Group: "light", Priority: 50, Tasks: []float64{1200.5, 1200.5}},
		{ID: "b", Submit: first + 28.5*3600, Group: "comp", Priority: 50, Tasks: []float64{90}},
	}
	dates := func(a, b string) string {
		return strings.NewReplacer("2025-03-31 09:30", a, "2025-04-01 14:00", b).Replace(cleanCSV)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(cleanCSV, ",", "\t"))
	for name, text := range map[string]string{
		"clean":             cleanCSV,
		"Windows":           "\uFEFF" + strings.ReplaceAll(cleanCSV, "\n", "\r\n"),
		"Unicode text":      utf16,
		"German":            "ID;Submit time;GROUP;Frames;Seconds/frame\na;31.03.2025 09:30;light;2;1.200,50\nb;01.04.2025 14:00;comp;1,00;90\n",
		"title, empty rows": "Renders of \"Harbour\",,\n,,\n" + strings.ReplaceAll(cleanCSV, "\nb", "\n,,,,\n\nb"),
		"other columns":     "notes, group, submitted, id, seconds, frames,\nx, light, 2025-03-31T09:30:00Z, a, \"1,200.5\", 2,\n, comp, 2025-04-01T16:00:00+02:00, b, 0:01:30, 1\n",
		"American":          dates("3/31/2025 9:30 AM", "4/1/25 2:00:00 pm"),
		"British":           dates("31/03/2025 09:30", "01/04/2025 14:00"),
		"months in words":   dates("31 Mar 2025 09:30", `"April 1, 2025 2:00 PM"`),
	} {
		if w, err := read(text); err != nil || !reflect.DeepEqual(w.Jobs, want) || w.Start != first {
			t.Errorf("%s: got %+v, %v", name, w, err)
		}
	}
}

func TestAFramesTimeMayHaveUnitsAsPeopleWriteThem(t *testing.T) {
	for cell, want := range map[string]float64{
		"10 min": 600, "10 Minutes": 600, "90 sec": 90, "2H": 7200, "1,5 hrs": 5400, "1 h 30 min": 5400, "7m30s": 450, "500ms": 0.5,
		"1 200": 1200, "1'200.5": 1200.5, "1e3": 1000, "0:00:01.250": 1.25,
	} {
		if w, err := read("submit;group;frames;seconds\n0;light;1;" + cell); err != nil || w.Jobs[0].Tasks[0] != want {
			t.Errorf("%s: got %+v, %v, want %v", cell, w.Jobs, err, want)
		}
	}
}

func TestAJobWithoutAnIdGoesByItsNameIfNoOtherHasIt(t *testing.T) {
	w, err := read("job,submit,group,frames,seconds,after\nsim,0,g,1,1,\ntwin,0,g,1,1,sim\ntwin,0,g,1,1,\n")
	if err != nil || w.Jobs[0].ID != "sim" || w.Jobs[1].ID != "line-3" || w.Jobs[2].ID != "line-4" {
		t.Errorf("got %+v, %v", w.Jobs, err)
	}
}

func TestSubmitTimesMayCountFromTheStartOrBeInTheConfiguredZone(t *testing.T) {
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	for cell, want := range map[string]string{
		"90": "Mon 00:01", "1h30m": "Mon 01:30", "9:30": "Mon 09:30", "26:00:00": "Tue 02:00", "2025-04-02 09:30": "Wed 09:30", "2025-04-02 09:30 UTC": "Wed 18:30",
		"20250402": "Wed 00:00", "90 min": "Mon 01:30",
	} {
		w, err := Read(strings.NewReader("submit,group,frames,seconds\n"+cell+",light,1,1"), tokyo)
		if err != nil {
			t.Errorf("%s: %v", cell, err)
		} else if got := w.Epoch.Add(time.Duration(w.Jobs[0].Submit) * time.Second).Format("Mon 15:04"); got != want {
			t.Errorf("%s is %s, want %s", cell, got, want)
		}
	}
}

var mistakes = func() map[string]string {
	const header, a = "submit,group,frames,seconds\n", `{"id": "a", "group": "g", "tasks": [1]`
	return map[string]string{
		"":                                           "holds no jobs",
		"submit,group,frames\n0,g,1":                 `the column "seconds"`,
		header + "0,,1,1":                            `line 2: "group" is empty`,
		header + "0,g,1-100,1":                       `line 2: frames is "1-100": write a whole number`,
		header + "0,g,1,1:30":                        "as in 0:01:30",
		header + "0,g,1,1 30":                        "write a number",
		header + "0,g,1,10 frames":                   "such as 10 min",
		header + "0,g,1,NaN":                         "write a number",
		header + "0,g,1,1,5":                         "more cells than the header",
		header + "0,g,999999999,1":                   "more than 20000000 tasks",
		header + "01/02/2025,g,1,1":                  "whether the day or the month comes first",
		header + "0,g,1,1\n2025-01-02,g,1,1":         "do not mix dates with seconds",
		"submit;group;frames;seconds\n0;g;1;1.200":   "thousands or decimals",
		"submit,group,frames,tasks,seconds\n":        "mean the same",
		a + "}\n" + a + "}":                          `line 2, job "a": an earlier job has the same id`,
		a + `, "after": ["z"]}`:                      `waits for "z"`,
		a + `, "after": ["a"]}`:                      "circle",
		a + `, "priorty": 1}`:                        `unknown field "priorty"`,
		a + `, "submit": "noon"}`:                    `"submit" cannot be a string`,
		a + "} {}":                                   "one job on each line",
		"[" + a + "}]":                               "one job on each line",
		`{"id": "a", "group": "g", "tasks": [-1]}`:   "more than 0",
		`{"id": "a", "group": "g", "tasks": [null]}`: "more than 0",
		header + "45746.39,g,1,1":                    "count of days",
	}
}()

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	for text, want := range mistakes {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(cleanCSV)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		w, err := read(text)
		for i := 0; err == nil && i < len(w.Jobs); i++ {
			if j := w.Jobs[i]; j.check() != nil || j.Submit < w.Start {
				t.Errorf("accepted %+v", j)
			}
		}
	})
}

func TestADueTimeIsReadAsPeopleWriteIt(t *testing.T) {
	morning := float64(time.Date(2025, 4, 1, 9, 30, 0, 0, time.UTC).Unix())
	for cells, want := range map[string]float64{
		"2025-03-31 18:00;2025-04-01 09:30": morning, "2025-03-31 18:00;09:30": morning, "2025-03-31 18:00;9:30:00 AM": morning,
		"2025-03-31 18:00;+15,5 h": morning, "31/03/2025 18:00;01/04/2025 09:30": morning,
		"18:00;09:30": 33.5 * 3600, "08:00;09:30": 9.5 * 3600, "600;7200": 7200, "600;": 0,
	} {
		if w, err := read("group;frames;seconds;submit;Due date\nlight;1;60;" + cells); err != nil || w.Jobs[0].Due != want {
			t.Errorf("%s: got %+v, %v, want %v", cells, w.Jobs, err, want)
		}
	}
	for cells, want := range map[string]string{"18:00;2025-04-01 09:30": "write both as dates", "2025-03-31 18:00;01/04/2025": "day or the month", "0;soon": `due is "soon"`} {
		if _, err := read("group;frames;seconds;submit;due\nlight;1;60;" + cells); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", cells, err, want)
		}
	}
}

func TestADueTimeThatAChangeOfTheClocksMakesUnclearIsRefused(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	for submit, want := range map[string]string{"2025-03-29 18:00": "the clocks go forward", "2025-10-25 18:00": "comes twice"} {
		_, err := Read(strings.NewReader("group;frames;seconds;submit;due\nlight;1;60;"+submit+";02:30"), berlin)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("submitted at %s: got %v, want %q and the line", submit, err, want)
		}
	}
}

func TestATableCanHoldWaitCostsSceneLoadLicencesAndNeeds(t *testing.T) {
	w, err := read("id,submit,group,frames,seconds,Wait cost per hour,Scene load,Limits,Memory (GB)\na,0,light,1,60,$12.50,2 min,\"arnold, yeti\",96\n")
	want := Job{ID: "a", Group: "light", Priority: 50, Tasks: []float64{60}, WaitCostPerHour: new(12.5), Load: 120, Limits: []string{"arnold", "yeti"}}
	if want.Needs.MemoryGB = 96; err != nil || !reflect.DeepEqual(w.Jobs[0], want) {
		t.Errorf("got %+v, %v", w.Jobs, err)
	}
}

func TestAFileThatIsTooLargeIsRefusedUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge.jsonl")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, MaxBytes+1)); err != nil {
		t.Fatal(err)
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Load(path, time.UTC)
	if runtime.ReadMemStats(&after); !errors.Is(err, errTooLarge) || after.TotalAlloc-before.TotalAlloc > MaxBytes/10 {
		t.Errorf("got %v, after allocating %d bytes", err, after.TotalAlloc-before.TotalAlloc)
	}
}
