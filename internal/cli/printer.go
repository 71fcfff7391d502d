package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

// printer writes a command's result: for people, or as JSON or YAML.
type printer struct {
	genericiooptions.IOStreams
	format format
	// terminal allows progress that redraws itself, and coloured also colour.
	terminal, coloured bool
}

func newPrinter(streams genericiooptions.IOStreams) *printer {
	terminal := printers.IsTerminal(streams.Out) && os.Getenv("TERM") != "dumb"
	return &printer{IOStreams: streams, terminal: terminal, coloured: terminal && os.Getenv("NO_COLOR") == ""}
}

// format is the value of -o. It is checked as it is parsed, so that a mistake stops a command before it acts.
type format string

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("must be json or yaml")
	}
	*f = format(value)
	return nil
}

func (p *printer) withOutput(command *cobra.Command) *cobra.Command {
	command.Flags().VarP(&p.format, "output", "o", "Print json or yaml")
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
	return command
}

// result prints value in the format asked for, or else calls forPeople.
func (p *printer) result(value any, forPeople func()) (err error) {
	var encoded []byte
	switch p.format {
	case "json":
		encoded, err = json.MarshalIndent(value, "", "  ")
		encoded = []byte(escapeControls(string(encoded)) + "\n")
	case "yaml":
		encoded, err = yaml.Marshal(value)
	default:
		forPeople()
		return nil
	}
	if err == nil {
		_, err = p.Out.Write(encoded)
	}
	return err
}

// say prints a line. A reader that has gone away, as after `| head`, is no failure of the command.
func (p *printer) say(format string, args ...any) {
	_, _ = fmt.Fprintln(p.Out, p.printable(fmt.Sprintf(format, args...)))
}

// note prints a line that is not part of the result.
func (p *printer) note(format string, args ...any) {
	_, _ = fmt.Fprintln(p.ErrOut, p.printable(fmt.Sprintf(format, args...)))
}

// The sequences that make room for output that redraws itself.
const (
	clearLine   = "\r\x1b[K"
	clearScreen = "\x1b[H\x1b[2J"
)

// redraw prints text in the place of earlier output, and does not end the line.
func (p *printer) redraw(clearing, format string, args ...any) {
	_, _ = fmt.Fprint(p.Out, clearing, p.printable(fmt.Sprintf(format, args...)))
}

// cellBreaks would let a cell forge further cells and rows.
var cellBreaks = strings.NewReplacer("\t", " ", "\n", " ")

// table prints aligned rows.
func (p *printer) table(rows [][]string) {
	writer := tabwriter.NewWriter(p.Out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = p.printable(cellBreaks.Replace(cell))
		}
		_, _ = fmt.Fprintln(writer, strings.Join(cells, "\t"))
	}
	_ = writer.Flush()
}

// tone is an ANSI colour. All have the same length, so a column of toned cells stays aligned.
type tone string

const (
	plain   tone = "39"
	good    tone = "32"
	waiting tone = "33"
	bad     tone = "31"
)

func (p *printer) toned(t tone, text string) string {
	if !p.coloured {
		return text
	}
	return "\x1b[" + string(t) + "m" + text + "\x1b[0m"
}

// toneSequence matches what toned writes.
var toneSequence = regexp.MustCompile(`\x1b\[(0|3[1239])m`)

// printable is harmless for text that may have been toned. All output for people passes through it, since tenants,
// machines and clouds write much of what an administrator reads.
func (p *printer) printable(text string) string {
	if !p.coloured {
		return harmless(text)
	}
	var out strings.Builder
	done := 0
	for _, match := range toneSequence.FindAllStringIndex(text, -1) {
		out.WriteString(harmless(text[done:match[0]]) + text[match[0]:match[1]])
		done = match[1]
	}
	return out.String() + harmless(text[done:])
}

// harmless spells out the characters that would steer a terminal.
func harmless(text string) string { return escapeControls(printers.EscapeTerminal(text)) }

// escapeControls uses JSON's escapes, so it leaves the meaning of a JSON document as it is.
func escapeControls(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func age(t metav1.Time) string { return duration.HumanDuration(time.Since(t.Time)) }
