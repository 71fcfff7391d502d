package lifecycle

import (
	"slices"
	"strconv"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// States lists the cloud's own words for each state.
type States[S ~string] map[v1beta1.InstanceState][]S

// Of returns the state for a word, and Unknown for one that is not listed.
func (states States[S]) Of(word S) v1beta1.InstanceState {
	for state, words := range states {
		if slices.Contains(words, word) {
			return state
		}
	}
	return v1beta1.InstanceUnknown
}

// Number returns the value of an ID for which IsNumber is true, and otherwise zero.
func Number[N int | int64](id string) N {
	number, _ := strconv.ParseInt(id, 10, 64)
	return N(number)
}

// AllPages is restapi.AllPages for a List call of servers.
func AllPages[N, T any](convert func(N) Server[T], fetch func(number int) (restapi.Page[N], error)) ([]Server[T], error) {
	return restapi.AllPages(func(s Server[T]) string { return s.ID }, func(number int) (restapi.Page[Server[T]], error) {
		page, err := fetch(number)
		converted := restapi.Page[Server[T]]{Total: page.Total, More: page.More}
		for _, item := range page.Items {
			converted.Items = append(converted.Items, convert(item))
		}
		return converted, err
	})
}

// Namesake is the outcome of a create that a cloud with unique names rejected, given the server that has the name.
func Namesake[T any](ref cloud.Ref, server Server[T]) (*Server[T], error) {
	if !ref.Owns(server.Tags()) {
		return nil, cloud.Errorf(cloud.InvalidConfig, "the name %s is taken by %s, which is not this Machine's", ref.Name, server.ProviderID)
	}
	return &server, nil
}
