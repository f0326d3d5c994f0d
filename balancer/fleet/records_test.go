package fleet

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/render-balancer/balancer/balancer/state"
)

func TestARecordIsFoundWhateverTheOrderOfTheListing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		var records siteRecords
		var listed []int
		for n := range 6 {
			phase := []state.Phase{state.Active, state.Gone}[random.IntN(2)]
			records.all = append(records.all, &Machine{Instance: &state.Instance{ID: strconv.Itoa(n), Phase: phase}})
			if phase == state.Active {
				listed = append(listed, n)
			}
			if random.IntN(5) == 0 {
				listed = append(listed, random.IntN(8)) // out of turn, twice, or unknown
			}
		}
		for _, n := range listed {
			var want *Machine
			if n < len(records.all) {
				want = records.all[n]
			}
			if got := records.find(strconv.Itoa(n)); got != want {
				t.Fatalf("%d of %v: found %v", n, listed, got)
			}
		}
	}
}
