package restapi

// Page is one numbered page of a list in the order of creation.
type Page[T any] struct {
	Items []T
	// Total counts the items on all pages.
	Total int
	More  bool
}

// AllPages reads a list whose pages count from 1. A delete between two pages moves an item to a page
// that has been read, so if the total changes the pages are read again from the back, where a move is
// towards those still to come.
func AllPages[T any, K comparable](id func(T) K, fetch func(number int) (Page[T], error)) ([]T, error) {
	var items []T
	at := map[K]int{}
	read := func(number int) (Page[T], error) {
		page, err := fetch(number)
		for _, item := range page.Items {
			if i, seen := at[id(item)]; seen {
				items[i] = item
			} else {
				at[id(item)], items = len(items), append(items, item)
			}
		}
		return page, err
	}
	number, total, shifted := 0, 0, false
	for more := true; more; {
		number++
		page, err := read(number)
		if err != nil {
			return nil, err
		}
		shifted = shifted || (number > 1 && page.Total != total)
		total, more = page.Total, page.More
	}
	for number--; shifted && number > 0; number-- {
		if _, err := read(number); err != nil {
			return nil, err
		}
	}
	return items, nil
}
