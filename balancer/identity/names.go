package identity

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/render-balancer/balancer/balancer"
)

// hostOf is a worker's host name, or its own name where the farm gives none.
func hostOf(w *balancer.Worker) string {
	if w.Hostname != "" {
		return w.Hostname
	}
	return w.Name
}

// lastPart is the part of an id that a machine knows of itself, where a
// provider puts a zone or a path in front.
func lastPart(id string) string { return strings.ToLower(id[strings.LastIndexByte(id, '/')+1:]) }

// splitHost returns a host name's first label and its domain, in lower case.
// An address or localhost names no host.
func splitHost(name string) (short, domain string) {
	if _, ok := parseAddress(name); ok {
		return "", ""
	}
	short, domain, _ = strings.Cut(strings.ToLower(strings.TrimSuffix(strings.TrimSpace(name), ".")), ".")
	if short == "localhost" {
		return "", ""
	}
	return short, domain
}

// sameHost compares two host names, either of which may be short.
func sameHost(a, b string) bool {
	shortA, domainA := splitHost(a)
	shortB, domainB := splitHost(b)
	return shortA != "" && shortA == shortB && (domainA == domainB || domainA == "" || domainB == "")
}

// parseAddress reads IPv4 and IPv6, with or without brackets, port or zone.
func parseAddress(text string) (netip.Addr, bool) {
	text = strings.TrimSpace(text)
	if !strings.ContainsAny(text, ".:") {
		return netip.Addr{}, false
	}
	a, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		withPort, err := netip.ParseAddrPort(text)
		if err != nil {
			return netip.Addr{}, false
		}
		a = withPort.Addr()
	}
	return a.Unmap().WithZone(""), true
}

// addressesOf returns the addresses that can tell one machine from another.
func addressesOf(host string, texts []string) []netip.Addr {
	var list []netip.Addr
	var few [4]string
	for _, text := range append(append(few[:0], host), texts...) {
		a, ok := parseAddress(text)
		everyones := a.IsUnspecified() || a == netip.IPv6Loopback() || a == netip.AddrFrom4([4]byte{127, 0, 0, 1})
		if ok && !everyones && !slices.Contains(list, a) {
			list = append(list, a)
		}
	}
	return list
}
