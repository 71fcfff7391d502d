package registry

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// column is a column of `kubectl get`.
type column[T Object] struct {
	definition metav1.TableColumnDefinition
	cell       func(T) any
	// place orders the columns: the ordinary ones with AGE, the wide ones, and the trailing ones.
	place int
}

func textColumn[T Object](name, description string, cell func(T) string) column[T] {
	return column[T]{definition: metav1.TableColumnDefinition{Name: name, Type: "string", Description: description},
		cell: func(object T) any { return cell(object) }}
}

func numberColumn[T Object](name, description string, cell func(T) int32) column[T] {
	return column[T]{definition: metav1.TableColumnDefinition{Name: name, Type: "integer", Description: description},
		cell: func(object T) any { return int64(cell(object)) }}
}

// readyColumn shows the status of the Ready condition.
func readyColumn[T Object](conditions func(T) []metav1.Condition) column[T] {
	return textColumn("Ready", "The status of the Ready condition.", func(object T) string {
		return string(conditionOf(conditions(object), v1beta1.ConditionReady).Status)
	})
}

// wide shows a column only with -o wide.
func (c column[T]) wide() column[T] {
	c.definition.Priority, c.place = 1, 1
	return c
}

// trailing puts a column last, where it moves none that a script reads by its position.
func (c column[T]) trailing() column[T] {
	c.place = 2
	return c
}

// conditionOf returns a condition, or one whose status is Unknown.
func conditionOf(conditions []metav1.Condition, name string) metav1.Condition {
	if condition := meta.FindStatusCondition(conditions, name); condition != nil {
		return *condition
	}
	return metav1.Condition{Type: name, Status: metav1.ConditionUnknown}
}

// tableConvertor prints a kind's columns.
type tableConvertor[T Object] []column[T]

func table[T Object](own []column[T]) tableConvertor[T] {
	name := textColumn("Name", "The object's name.", func(object T) string { return object.GetName() })
	name.definition.Format = "name"
	age := textColumn("Age", "The time since the object was created.", func(object T) string {
		return metatable.ConvertToHumanReadableDateType(object.GetCreationTimestamp())
	})
	columns := slices.Concat([]column[T]{name}, own, []column[T]{age})
	slices.SortStableFunc(columns, func(a, b column[T]) int { return a.place - b.place })
	return columns
}

func (columns tableConvertor[T]) ConvertToTable(_ context.Context, object, options runtime.Object) (*metav1.Table, error) {
	result := &metav1.Table{}
	if tableOptions, ok := options.(*metav1.TableOptions); !ok || tableOptions == nil || !tableOptions.NoHeaders {
		for _, c := range columns {
			result.ColumnDefinitions = append(result.ColumnDefinitions, c.definition)
		}
	}
	if list, ok := object.(metav1.ListInterface); ok {
		result.ResourceVersion, result.Continue, result.RemainingItemCount = list.GetResourceVersion(), list.GetContinue(), list.GetRemainingItemCount()
	} else if single, ok := object.(metav1.Common); ok {
		result.ResourceVersion = single.GetResourceVersion()
	}
	var err error
	result.Rows, err = metatable.MetaToTableRow(object, func(item runtime.Object, _ metav1.Object, _, _ string) ([]any, error) {
		cells := make([]any, len(columns))
		for i, c := range columns {
			cells[i] = c.cell(item.(T))
		}
		return cells, nil
	})
	return result, err
}
