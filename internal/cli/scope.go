package cli

import (
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (p *plugin) withAllNamespaces(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVarP(&p.everywhere, "all-namespaces", "A", false, "Look in all namespaces")
	return command
}

// scope is the namespace in which to list.
func (p *plugin) scope() string {
	if p.everywhere {
		return metav1.NamespaceAll
	}
	return p.namespace
}

// where is the scope in words.
func (p *plugin) where() string {
	if p.everywhere {
		return "in any namespace"
	}
	return "in the namespace " + p.namespace
}

// namespacedTable prints rows that start with a namespace, which it shows only with -A.
func (p *plugin) namespacedTable(rows [][]string) {
	for i := range rows {
		if !p.everywhere {
			rows[i] = rows[i][1:]
		}
	}
	p.table(rows)
}
