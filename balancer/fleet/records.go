package fleet

import "github.com/render-balancer/balancer/balancer/state"

// recordsBySite returns the machines of each site, the oldest first.
func (r *reconciler) recordsBySite() map[string][]*Machine {
	bySite := map[string][]*Machine{}
	for rest := r.all; len(rest) > 0; {
		site, n := rest[0].Site, 1
		for n < len(rest) && rest[n].Site == site {
			n++
		}
		bySite[site], rest = append(bySite[site], rest[:n]...), rest[n:]
	}
	return bySite
}

// siteRecords finds the machines of one site by their ids. Many clouds list
// instances in the order of their launch, and then no index is needed.
type siteRecords struct {
	all  []*Machine
	next int // the position after that of the last one found in order
	byID map[string]*Machine
}

// find returns nil for an unknown id.
func (s *siteRecords) find(id string) *Machine {
	for s.byID == nil && s.next < len(s.all) {
		m := s.all[s.next]
		if s.next++; m.ID == id {
			return m
		} else if m.Phase != state.Gone {
			break
		}
	}
	if s.byID == nil {
		s.byID = make(map[string]*Machine, len(s.all))
		for _, m := range s.all {
			s.byID[m.ID] = m
		}
	}
	return s.byID[id]
}
