package installation

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestABackupIsReadAsPeopleSaveIt(t *testing.T) {
	const good = "{\n \"format\": \"backup.remuda.io/v1\",\n \"installationID\": \"ours\",\n \"objects\": [{\"name\": \"é\"}]\n}\n"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(good, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, tc := range map[string]struct{ content, wantErr string }{
		"CRLF":              {strings.ReplaceAll(good, "\n", "\r\n"), ""},
		"a byte-order mark": {"\ufeff" + good, ""},
		"PowerShell":        {utf16(unicode.LittleEndian), ""},
		"UTF-16BE":          {utf16(unicode.BigEndian), ""},
		"empty":             {"", "not a whole Remuda backup"},
		"cut short":         {good[:len(good)/2], "not a whole Remuda backup"},
		"written twice":     {good + good, "not a whole Remuda backup"},
		"a later format":    {strings.Replace(good, "/v1", "/v9", 1), `format is "backup.remuda.io/v9"`},
		"no installation":   {strings.Replace(good, "ours", "", 1), "no installationID"},
	} {
		switch backup, err := ReadBackup(strings.NewReader(tc.content)); {
		case tc.wantErr == "" && (err != nil || string(backup.Objects[0]) != `{"name": "é"}`):
			t.Errorf("%s: got %+v, %v", name, backup, err)
		case tc.wantErr != "" && (err == nil || !strings.Contains(err.Error(), tc.wantErr)):
			t.Errorf("%s: got %v, want %q", name, err, tc.wantErr)
		}
	}
}
