package fakecloud

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"
)

func TestTasksRunInOrderAtTheirOwnTime(t *testing.T) {
	c := New()
	var ran []string
	c.Do(func() {
		c.After(3*time.Second, func() { ran = append(ran, "third") })
		c.After(time.Second, func() {
			ran = append(ran, "first")
			c.After(time.Second, func() { ran = append(ran, "second") })
		})
		c.After(time.Minute, func() { ran = append(ran, "late") })
	})
	c.Advance(10 * time.Second)
	if want := []string{"first", "second", "third"}; !slices.Equal(ran, want) {
		t.Errorf("ran %v, want %v", ran, want)
	}
}

func TestListsAreEventuallyConsistent(t *testing.T) {
	c := New()
	table := NewTable[int](c, time.Minute)
	table.Add("a", new(1))
	if table.Get("a") == nil || len(table.All(nil)) != 1 || len(table.Listed(nil)) != 0 {
		t.Error("a new item should exist, and not be listed")
	}
	c.Advance(time.Minute)
	if len(table.Listed(nil)) != 1 {
		t.Error("the item should be listed after the lag")
	}
}

func TestPagesCoverEveryItemOnce(t *testing.T) {
	for items := []int{}; len(items) < 8; items = append(items, len(items)) {
		got, cursor := Page(items, "")
		pages := 1
		for ; cursor != ""; pages++ {
			var page []int
			page, cursor = Page(items, cursor)
			got = slices.Concat(got, page)
		}
		if !slices.Equal(got, items) || pages != Pages(len(items)) {
			t.Errorf("got %v in %d pages, want %v in %d", got, pages, items, Pages(len(items)))
		}
	}
}

func TestThrottlingEnds(t *testing.T) {
	c := New()
	handler := c.Serve(http.NotFoundHandler(), func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) })
	c.Throttle(5 * time.Second)
	for _, want := range []string{"5", "2", ""} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
		if got := reply.Header().Get("Retry-After"); got != want || (reply.Code == http.StatusTooManyRequests) != (want != "") {
			t.Errorf("got %d with Retry-After %q, want %q", reply.Code, got, want)
		}
		c.Advance(3 * time.Second)
	}
}
