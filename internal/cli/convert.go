package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/remuda-io/remuda/internal/cli/convert"
)

var manifestExtensions = []string{".yaml", ".yml", ".json"}

func (p *plugin) convertCommand() *cobra.Command {
	var paths []string
	var options convert.Options
	command := &cobra.Command{
		Use:   "convert -f FILE",
		Short: "Print Remuda's objects for another machine manager's",
		Long: "Print Remuda's objects for those of OpenShift's Machine API, Kubermatic's machine-controller, Cluster API or Karpenter, with the CloudAccounts that they need.\n\n" +
			"It needs no cluster. Standard error names each field that is not carried over, and the steps that are left to you.",
		Example: "  kubectl remuda convert -f machinesets/ > remuda.yaml\n" +
			"  oc -n openshift-machine-api get machines.machine.openshift.io,machinesets.machine.openshift.io -o yaml | kubectl remuda convert --adopt -f - > remuda.yaml",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			options.Namespace = *p.flags.Namespace
			return p.convert(paths, options)
		},
	}
	flags := command.Flags()
	flags.StringArrayVarP(&paths, "filename", "f", nil, "A file, a folder, or - for standard input; it can be repeated")
	flags.BoolVar(&options.Adopt, "adopt", false, "Have the Machines take over their running instances")
	flags.StringVar(&options.Account, "account", "", "Use this CloudAccount, and print none")
	_ = command.MarkFlagRequired("filename") // it fails only for a flag that does not exist
	return p.withOutput(command)
}

func (p *plugin) convert(paths []string, options convert.Options) error {
	var files []convert.File
	for _, path := range paths {
		found, err := p.readManifests(path)
		if err != nil {
			return err
		}
		files = append(files, found...)
	}
	result := convert.Convert(files, options)
	for _, message := range result.Messages {
		p.note("%s", harmless(message.String()))
	}
	if err := p.printConverted(result.Objects); err != nil {
		return err
	}
	steps := slices.Concat(result.Steps, result.HandOver)
	if len(steps) > 0 {
		p.note("\nWhat is left to do, in this order:")
	}
	for i, step := range steps {
		p.note("%2d. %s", i+1, strings.ReplaceAll(harmless(step), "\n", "\n      "))
	}
	switch {
	case !result.Failed():
		return nil
	case len(result.Objects) == 0:
		return errors.New("nothing was converted")
	}
	return errors.New("the output is incomplete: it lacks the objects that have errors")
}

func (p *plugin) printConverted(objects []convert.Object) error {
	if p.format == "json" && len(objects) > 0 {
		return p.result(struct {
			APIVersion string           `json:"apiVersion"`
			Kind       string           `json:"kind"`
			Items      []convert.Object `json:"items"`
		}{"v1", "List", objects}, nil)
	}
	printer := &printers.YAMLPrinter{}
	for _, object := range objects {
		if err := printer.PrintObj(object, p.Out); err != nil {
			return err
		}
	}
	return nil
}

// readManifests reads standard input, a file of any name, or the YAML and JSON files below a folder.
func (p *plugin) readManifests(root string) ([]convert.File, error) {
	if root == "-" {
		data, err := io.ReadAll(p.In)
		return []convert.File{{Name: "(standard input)", Data: data}}, err
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		data, err := os.ReadFile(root)
		return []convert.File{{Name: root, Data: data}}, err
	}
	var files []convert.File
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(root, name)
		switch {
		case err != nil:
			return fmt.Errorf("reading %s: %w", root, err)
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir():
		case slices.Contains(manifestExtensions, strings.ToLower(filepath.Ext(name))):
			data, err := os.ReadFile(path)
			files = append(files, convert.File{Name: path, Data: data})
			return err
		default:
			p.note("note: %s: not read: its name does not end in %s", harmless(path), strings.Join(manifestExtensions, ", "))
		}
		return nil
	})
	return files, err
}
