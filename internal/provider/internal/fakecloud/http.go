package fakecloud

import (
	"encoding/json"
	"net/http"
	"strconv"
)

// PageSize is the most items on a page, whatever the client asks for, so that few instances fill several.
const PageSize = 3

// Page returns the page at a cursor, and the cursor of the next, or "" after the last. The first
// page's cursor is "". Cursors are page numbers that count from 1, so they serve APIs with either.
func Page[T any](items []T, cursor string) (page []T, next string) {
	return PageOf(PageSize, items, cursor)
}

// PageOf is Page with another size.
func PageOf[T any](size int, items []T, cursor string) (page []T, next string) {
	number, _ := strconv.Atoi(cursor)
	number = max(number, 1)
	start := min((number-1)*size, len(items))
	end := min(start+size, len(items))
	if end < len(items) {
		next = strconv.Itoa(number + 1)
	}
	return items[start:end], next
}

// Pages returns how many pages a List call has. An empty List call has one.
func Pages(items int) int { return max(1, (items+PageSize-1)/PageSize) }

// Object is a JSON object, for the envelopes around an SDK's types.
type Object = map[string]any

// JSON writes a response.
func JSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// The client may have gone, and a fake has nobody to tell.
	_ = json.NewEncoder(w).Encode(body)
}

// Decode reads a JSON request. If it cannot, it answers 400 and returns false.
func Decode(w http.ResponseWriter, r *http.Request, into any) bool {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return false
	}
	return true
}
