package eventfile

import "strings"

// renameRecord gives Sigma's names to an event that has the structure of Windows'
// XML below root: System, and EventData or UserData.
func (e *Event) renameRecord(root string) {
	all := e.fields
	e.JSON, e.fields = "", all[:0] // Each field makes one at most.
	var item dataItem
	for _, f := range all {
		path, inside := strings.CutPrefix(f.name, root)
		section, path, _ := strings.Cut(path, ".")
		switch {
		case !inside:
		case section == "System":
			f.name = systemName(path)
		case path == "" && f.kind != noValue:
			f.name = section
		case section == "EventData" && (path == "Data" || strings.HasPrefix(path, "Data.")):
			e.readData(&item, f, path[len("Data"):])
			continue
		case section == "EventData":
			f.name = dataName(path)
		case section == "UserData":
			_, path, _ = strings.Cut(path, ".") // The provider names the element.
			f.name = dataName(path)
		case section == "RenderingInfo" && path == "Message":
			f.name = "Message"
		case root != "":
			continue
		}
		if f.name != "" && f.kind != noValue {
			e.fields = append(e.fields, f)
		}
	}
	e.index()
}

// partOf splits a path into an XML element and one of its attributes, which is
// "" for its text. Converters write Provider.#attributes.Name,
// Provider_attributes.Name, Provider.@Name, Provider.$.Name or Provider.Name.
func partOf(path string) (element, attribute string) {
	element, attribute, nested := strings.Cut(path, ".")
	if !nested {
		return element, ""
	}
	attribute = strings.TrimLeft(attribute[strings.LastIndexByte(attribute, '.')+1:], "#@_$-")
	if attribute == "text" || attribute == "Value" {
		attribute = ""
	}
	return strings.TrimSuffix(element, "_attributes"), attribute
}

// systemName returns "" for the parts of the header that rules do not use.
func systemName(path string) string {
	switch element, attribute := partOf(path); element {
	case "EventID", "Channel", "Computer", "Level", "Keywords", "EventRecordID":
		if attribute == "" {
			return element
		}
	case "Provider", "Provider_Name":
		if attribute == "Name" || attribute == "" {
			return "Provider_Name"
		}
	case "TimeCreated":
		return element
	}
	return ""
}

func dataName(path string) string {
	if element, attribute := partOf(path); attribute == "" {
		return withoutSpaces(element)
	}
	return ""
}

// dataItem is a Data element, whose Name and text may come in either order.
type dataItem struct {
	name string
	at   int // of its field, from 1
}

// readData takes one part of EventData's Data elements. Those without a Name are all called Data.
func (e *Event) readData(item *dataItem, f field, below string) {
	switch _, attribute := partOf(below); {
	case f.kind == noValue && below == "":
		*item = dataItem{}
	case f.kind == noValue:
	case attribute == "Name":
		if item.name = withoutSpaces(e.value(&f)); item.at == 0 {
			e.fields = append(e.fields, field{kind: plain})
			item.at = len(e.fields)
		}
		e.fields[item.at-1].name = item.name
	case attribute == "" && item.name != "":
		f.name = item.name
		e.fields[item.at-1] = f
	case attribute == "":
		f.name = "Data"
		e.fields = append(e.fields, f)
		item.at = len(e.fields)
	}
}
