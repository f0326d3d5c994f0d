package api_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/render-balancer/balancer/internal/api"
)

func TestAnUnclearTimeInARequestIsRefusedWithItsCause(t *testing.T) {
	_, err := api.ParseTime("04/05/2027 09:00", time.Date(2027, 3, 10, 19, 0, 0, 0, time.UTC))
	if !errors.Is(err, api.ErrRefused) || !strings.Contains(err.Error(), "as 4 May or as 5 April") {
		t.Errorf("got %v", err)
	}
}
