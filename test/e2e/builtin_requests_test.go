package e2e

// request is one of those that a Deployment and each of Remuda's kinds are sent, in order.
type request struct {
	// name is empty for one that only prepares the next.
	name string
	// code is a Deployment's answer, which shows that the request tests what its name says.
	code int
	// line is the method, and the path below the collection. The body is in YAML's flow style, and is sent as JSON
	// unless it is verbatim. In both, converse fills in the words that start with a dollar sign.
	line, body string
	verbatim   bool
	as, accept string
	// show lists the parts of the answer that are compared. needs is what a kind must have for the request.
	show, needs string
}

const (
	asJSON         = "application/json"
	asYAML         = "application/yaml"
	asProtobuf     = "application/vnd.kubernetes.protobuf"
	asTable        = asJSON + ";as=Table;g=meta.k8s.io;v=v1"
	asMetadata     = asJSON + ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
	asMetadataList = asJSON + ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	asMerge        = "application/merge-patch+json"
	asStrategic    = "application/strategic-merge-patch+json"
	asJSONPatch    = "application/json-patch+json"
	asApply        = "application/apply-patch+yaml"

	wholeBody   = "{$TYPE, metadata: {name: $NAME, labels: {test: a}}, spec: {$SPEC}}"
	editedBody  = "{$TYPE, metadata: {name: $NAME, labels: {test: a}}, spec: {$EDIT, $SPEC}}"
	unknownBody = "{$TYPE, metadata: {name: $NAME}, spec: {$SPEC}, unknown: 1}"
	watchIt     = "GET ?watch=1&fieldSelector=metadata.name%3D$NAME"
)

// differences lists the answers that are not a Deployment's, by the request's name, or by "KIND: NAME".
var differences = map[string]struct{ answer, reason string }{
	"create from protobuf":    {"415 application/json Status UnsupportedMediaType; no write", noProtobuf},
	"get as protobuf":         {"406 " + asProtobuf + " ; no write", noProtobuf},
	"get as protobuf or JSON": {"200 application/json Self; no write", noProtobuf},
	"patch an annotation": {
		"200 application/json Self; generation +0, labels map[test:a], finalizers [], deleting false",
		"A Deployment alone counts annotations, because it copies them to its ReplicaSets.",
	},
	"watch from a future version": {
		"410 application/json Status Expired; no write",
		"The client saw that version in an etcd that has since been erased or restored, and must list again.",
	},
	"Machine: delete in a dry run": {"200 application/json Self; no write", hasFinalizer},
	"Machine: delete":              {"200 application/json Self; generation +1, labels map[json:b test:a], finalizers [], deleting true", hasFinalizer},
}

const (
	noProtobuf   = "Like custom resources, Remuda's kinds have no protobuf encoding."
	hasFinalizer = "A Machine has a finalizer from its creation, so that its instance cannot outlive it."
)

var releaseIt = request{line: "PATCH /$NAME", body: "{metadata: {finalizers: null}}", as: asMerge}

var requests = []request{
	{name: "get what is missing", code: 404, line: "GET /$NAME"},
	{name: "update what is missing", code: 404, line: "PUT /$NAME", body: wholeBody},
	{name: "patch what is missing", code: 404, line: "PATCH /$NAME", body: "{}", as: asMerge},
	{name: "delete what is missing", code: 404, line: "DELETE /$NAME"},
	{name: "apply the status of what is missing", code: 404, line: "PATCH /$NAME/status?fieldManager=a", body: wholeBody, as: asApply, needs: "status"},
	{name: "create in a dry run", code: 201, line: "POST ?dryRun=All", body: wholeBody, show: "metadata.uid? metadata.resourceVersion?"},
	{name: "create in an unknown dry run", code: 422, line: "POST ?dryRun=Some", body: wholeBody},
	{name: "create without a name", code: 422, line: "POST ", body: "{$TYPE, spec: {$SPEC}}"},
	{name: "create with a bad name", code: 422, line: "POST ", body: "{$TYPE, metadata: {name: Not_A_Name}, spec: {$SPEC}}"},
	{name: "create with a bad label", code: 422, line: "POST ", body: "{$TYPE, metadata: {name: $NAME, labels: {a: not valid}}, spec: {$SPEC}}"},
	{name: "create with a generated name", code: 201, line: "POST ?dryRun=All", body: "{$TYPE, metadata: {generateName: a-}, spec: {$SPEC}}", show: "metadata.name?", needs: "siblings"},
	{name: "create with a version", code: 500, line: "POST ", body: `{$TYPE, metadata: {name: $NAME, labels: {test: a}, resourceVersion: "5"}, spec: {$SPEC}}`},
	{name: "create another kind", code: 400, line: "POST ", body: "{apiVersion: v1, kind: ConfigMap, metadata: {name: $NAME}}"},
	{name: "create from malformed JSON", code: 400, line: "POST ", body: `{"metadata":`, verbatim: true},
	{name: "create from plain text", code: 415, line: "POST ", body: wholeBody, as: "text/plain"},
	{name: "create from protobuf", code: 400, line: "POST ", body: "none", as: asProtobuf, verbatim: true},
	{name: "create with a field of the wrong type", code: 400, line: "POST ", body: "{$TYPE, metadata: {name: $NAME}, spec: 1}"},
	{name: "create strictly with an unknown field", code: 400, line: "POST ?fieldValidation=Strict", body: unknownBody},
	{name: "create with an unknown field", code: 201, line: "POST ?dryRun=All", body: unknownBody, show: "unknown?"},
	{name: "create with an unknown field to ignore", code: 201, line: "POST ?dryRun=All&fieldValidation=Ignore", body: unknownBody},
	{name: "create", code: 201, line: "POST ?fieldManager=author", body: "{$TYPE, metadata: {name: $NAME, labels: {test: a}, uid: own, generation: 7}, spec: {$SPEC}}", show: "metadata.creationTimestamp? metadata.managedFields#"},
	{name: "create again", code: 409, line: "POST ", body: wholeBody},

	{name: "get", code: 200, line: "GET /$NAME", show: "metadata.generation"},
	{name: "get from the cache", code: 200, line: "GET /$NAME?resourceVersion=$VERSION"},
	{name: "get at a malformed version", code: 500, line: "GET /$NAME?resourceVersion=x"},
	{name: "get at a future version", code: 504, line: "GET /$NAME?resourceVersion=999999999999"},
	{name: "get as YAML", code: 200, line: "GET /$NAME", accept: asYAML},
	{name: "get as protobuf", code: 200, line: "GET /$NAME", accept: asProtobuf},
	{name: "get as protobuf or JSON", code: 200, line: "GET /$NAME", accept: asProtobuf + "," + asJSON},
	{name: "get as XML", code: 406, line: "GET /$NAME", accept: "application/xml"},
	{name: "get as a table", code: 200, line: "GET /$NAME", accept: asTable, show: "rows# metadata.resourceVersion?"},
	{name: "get the metadata", code: 200, line: "GET /$NAME", accept: asMetadata, show: "spec? metadata.labels"},
	{name: "get an unknown subresource", code: 404, line: "GET /$NAME/other"},
	{name: "post to an object", code: 405, line: "POST /$NAME", body: wholeBody},

	{name: "update with the original", code: 200, line: "PUT /$NAME?fieldManager=author", body: wholeBody},
	{name: "update from YAML", code: 200, line: "PUT /$NAME?fieldManager=author", body: "metadata: {name: $NAME, labels: {test: a}}\nspec: {$SPEC}", as: asYAML},
	{name: "update under another name", code: 400, line: "PUT /other", body: wholeBody},
	{name: "update an old version", code: 409, line: "PUT /$NAME", body: `{$TYPE, metadata: {name: $NAME, labels: {test: a}, resourceVersion: "1"}, spec: {$SPEC}}`},
	{name: "update another UID", code: 409, line: "PUT /$NAME", body: "{$TYPE, metadata: {name: $NAME, labels: {test: a}, uid: other}, spec: {$SPEC}}"},
	{name: "update in a dry run", code: 200, line: "PUT /$NAME?dryRun=All", body: editedBody, show: "metadata.generation"},
	{name: "update the spec", code: 200, line: "PUT /$NAME", body: `{$TYPE, metadata: {name: $NAME, labels: {test: a}, resourceVersion: "$VERSION", uid: $UID}, spec: {$EDIT, $SPEC}}`},
	{name: "update it back", code: 200, line: "PUT /$NAME", body: wholeBody},
	{name: "update the generation", code: 200, line: "PUT /$NAME", body: "{$TYPE, metadata: {name: $NAME, labels: {test: a}, generation: 99}, spec: {$SPEC}}"},
	{name: "update the deletionTimestamp", code: 422, line: "PUT /$NAME", body: `{$TYPE, metadata: {name: $NAME, labels: {test: a}, deletionTimestamp: "2020-01-01T00:00:00Z"}, spec: {$SPEC}}`},

	{name: "merge patch of a label", code: 200, line: "PATCH /$NAME", body: "{metadata: {labels: {merge: b}}}", as: asMerge},
	{name: "merge patch with null", code: 200, line: "PATCH /$NAME", body: "{metadata: {labels: {merge: null}}}", as: asMerge},
	{name: "merge patch of nothing", code: 200, line: "PATCH /$NAME", body: "{}", as: asMerge},
	{name: "merge patch of the spec", code: 200, line: "PATCH /$NAME", body: "{spec: {$EDIT}}", as: asMerge},
	{line: "PUT /$NAME", body: wholeBody},
	{name: "merge patch of an old version", code: 409, line: "PATCH /$NAME", body: `{metadata: {resourceVersion: "1", labels: {a: b}}}`, as: asMerge},
	{name: "merge patch that is malformed", code: 400, line: "PATCH /$NAME", body: "{", as: asMerge, verbatim: true},
	{name: "merge patch with an unknown field", code: 422, line: "PATCH /$NAME?fieldValidation=Strict", body: "{unknown: 1}", as: asMerge},
	{name: "strategic patch of a label", code: 200, line: "PATCH /$NAME", body: "{metadata: {labels: {strategic: b}}}", as: asStrategic},
	{name: "strategic patch with null", code: 200, line: "PATCH /$NAME", body: "{metadata: {labels: {strategic: null}}}", as: asStrategic},
	{name: "strategic patch of nothing", code: 200, line: "PATCH /$NAME", body: "{}", as: asStrategic},
	{name: "strategic patch of the spec", code: 200, line: "PATCH /$NAME", body: "{spec: {$EDIT}}", as: asStrategic},
	{line: "PUT /$NAME", body: wholeBody},
	{name: "strategic patch of an old version", code: 409, line: "PATCH /$NAME", body: `{metadata: {resourceVersion: "1", labels: {a: b}}}`, as: asStrategic},
	{name: "strategic patch that is malformed", code: 400, line: "PATCH /$NAME", body: "{", as: asStrategic, verbatim: true},
	{name: "strategic patch with an unknown field", code: 422, line: "PATCH /$NAME?fieldValidation=Strict", body: "{unknown: 1}", as: asStrategic},
	{name: "patch in a dry run", code: 200, line: "PATCH /$NAME?dryRun=All", body: "{metadata: {labels: {a: b}}}", as: asMerge, show: "metadata.labels"},
	{name: "patch an annotation", code: 200, line: "PATCH /$NAME", body: "{metadata: {annotations: {a: b}}}", as: asMerge},
	{name: "patch the name", code: 400, line: "PATCH /$NAME", body: "{metadata: {name: other}}", as: asMerge},
	{name: "patch the UID", code: 422, line: "PATCH /$NAME", body: "{metadata: {uid: other}}", as: asMerge},
	{name: "patch with force", code: 422, line: "PATCH /$NAME?force=true", body: "{}", as: asMerge},
	{name: "patch of an unknown type", code: 415, line: "PATCH /$NAME", body: "{}"},
	{name: "JSON patch", code: 200, line: "PATCH /$NAME", body: "[{op: test, path: /metadata/uid, value: $UID}, {op: add, path: /metadata/labels/json, value: b}]", as: asJSONPatch},
	{name: "JSON patch whose test fails", code: 422, line: "PATCH /$NAME", body: "[{op: test, path: /metadata/uid, value: other}]", as: asJSONPatch},
	{name: "JSON patch that is no list", code: 400, line: "PATCH /$NAME", body: "{}", as: asJSONPatch},

	{name: "get the status", code: 200, line: "GET /$NAME/status", needs: "status"},
	{name: "get the status as a table", code: 200, line: "GET /$NAME/status", accept: asTable, show: "rows#", needs: "status"},
	{name: "patch a condition", code: 200, line: "PATCH /$NAME/status", body: `{status: {conditions: [{type: Ready, status: "True"}]}}`, as: asStrategic, show: "status.conditions#", needs: "conditions"},
	{name: "patch another condition", code: 200, line: "PATCH /$NAME/status", body: `{status: {conditions: [{type: Own, status: "True"}]}}`, as: asStrategic, show: "status.conditions#", needs: "conditions"},
	{name: "patch the status through the object", code: 200, line: "PATCH /$NAME", body: "{status: {conditions: null}}", as: asMerge, show: "status.conditions#", needs: "conditions"},
	{name: "patch the spec through the status", code: 200, line: "PATCH /$NAME/status", body: "{spec: {$EDIT}}", as: asMerge, needs: "status"},
	{name: "patch a label through the status", code: 200, line: "PATCH /$NAME/status?dryRun=All", body: "{metadata: {labels: {a: b}}}", as: asMerge, show: "metadata.labels", needs: "status"},
	{name: "patch a negative count", code: 422, line: "PATCH /$NAME/status", body: "{status: {replicas: -4}}", as: asMerge, needs: "replicas"},
	{name: "patch a negative observedGeneration", code: 422, line: "PATCH /$NAME/status", body: "{status: {observedGeneration: -4}}", as: asMerge, needs: "conditions"},
	{name: "update the status of an old version", code: 409, line: "PUT /$NAME/status", body: `{$TYPE, metadata: {name: $NAME, labels: {test: a}, resourceVersion: "1"}, spec: {$SPEC}}`, needs: "status"},
	{name: "delete the status", code: 405, line: "DELETE /$NAME/status", needs: "status"},

	{name: "get the scale", code: 200, line: "GET /$NAME/scale", show: "apiVersion spec status.replicas status.selector? metadata.uid?", needs: "scale"},
	{name: "get the scale as a table", code: 200, line: "GET /$NAME/scale", accept: asTable, show: "rows# columnDefinitions#", needs: "scale"},
	{name: "get the scale of what is missing", code: 404, line: "GET /other/scale", needs: "scale"},
	{name: "update the scale", code: 200, line: "PUT /$NAME/scale", body: `{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: $NAME, resourceVersion: "$VERSION"}, spec: {replicas: 2}}`, show: "spec", needs: "scale"},
	{name: "update the scale in a dry run", code: 200, line: "PUT /$NAME/scale?dryRun=All", body: "{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: $NAME}, spec: {replicas: 3}}", show: "spec", needs: "scale"},
	{name: "update the scale of an old version", code: 409, line: "PUT /$NAME/scale", body: `{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: $NAME, resourceVersion: "1"}, spec: {replicas: 3}}`, needs: "scale"},
	{name: "update the scale of another UID", code: 409, line: "PUT /$NAME/scale", body: "{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: $NAME, uid: other}, spec: {replicas: 3}}", needs: "scale"},
	{name: "update the scale to a negative number", code: 422, line: "PUT /$NAME/scale", body: "{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: $NAME}, spec: {replicas: -1}}", needs: "scale"},
	{name: "update the scale with a bad label", code: 422, line: "PUT /$NAME/scale", body: "{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: $NAME, labels: {a: not valid}}, spec: {replicas: 3}}", needs: "scale"},
	{name: "merge patch of the scale", code: 200, line: "PATCH /$NAME/scale", body: "{spec: {replicas: 0}}", as: asMerge, show: "spec", needs: "scale"},
	{name: "strategic patch of the scale", code: 200, line: "PATCH /$NAME/scale", body: "{spec: {replicas: 4}, status: {replicas: 9}}", as: asStrategic, show: "spec status.replicas", needs: "scale"},
	{name: "JSON patch of the scale", code: 200, line: "PATCH /$NAME/scale", body: "[{op: replace, path: /spec/replicas, value: 5}]", as: asJSONPatch, show: "spec", needs: "scale"},
	{name: "apply the scale", code: 409, line: "PATCH /$NAME/scale?fieldManager=other", body: "{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: $NAME}, spec: {replicas: 1}}", as: asApply, needs: "scale"},
	{name: "apply the scale by force", code: 200, line: "PATCH /$NAME/scale?fieldManager=other&force=true", body: "{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: $NAME}, spec: {replicas: 1}}", as: asApply, show: "spec", needs: "scale"},

	{line: "POST ", body: "{$TYPE, metadata: {name: y-sibling, labels: {test: a}}, spec: {$SPEC}}", needs: "siblings"},
	{line: "POST ", body: "{$TYPE, metadata: {name: z-sibling, labels: {test: a}}, spec: {$SPEC}}", needs: "siblings"},
	{name: "list by name", code: 200, line: "GET ?fieldSelector=metadata.name%3D$NAME", show: "items# metadata.resourceVersion?"},
	{name: "list nothing", code: 200, line: "GET ?labelSelector=test%3Db", show: "items"},
	{name: "list by an unknown field", code: 400, line: "GET ?fieldSelector=spec.other%3Da"},
	{name: "list by a malformed selector", code: 400, line: "GET ?labelSelector=%3D%3D"},
	{name: "list a page", code: 200, line: "GET ?labelSelector=test&limit=2", show: "items# metadata.continue?", needs: "siblings"},
	{name: "list the next page", code: 200, line: "GET ?labelSelector=test&limit=2&continue=$NEXT", show: "items# metadata.continue?", needs: "siblings"},
	{name: "list a page as a table", code: 200, line: "GET ?labelSelector=test&limit=2", accept: asTable, show: "rows# metadata.continue?", needs: "siblings"},
	{name: "list from a malformed page", code: 400, line: "GET ?limit=2&continue=x"},
	{name: "list as of the creation", code: 200, line: "GET ?labelSelector=test&resourceVersion=$FIRST&resourceVersionMatch=Exact", show: "items#"},
	{name: "list no older than now", code: 200, line: "GET ?labelSelector=json&resourceVersion=$VERSION&resourceVersionMatch=NotOlderThan", show: "items#"},
	{name: "list with a match and no version", code: 422, line: "GET ?resourceVersionMatch=Exact"},
	{name: "list the metadata", code: 200, line: "GET ?labelSelector=json", accept: asMetadataList, show: "items#"},
	{name: "watch", code: 200, line: watchIt, show: "type object.kind"},
	{name: "watch as a table", code: 200, line: watchIt, accept: asTable, show: "type object.kind object.rows#"},
	{name: "watch since the creation", code: 200, line: watchIt + "&resourceVersion=$FIRST", show: "type object.metadata.generation"},
	{name: "watch from a future version", code: 200, line: watchIt + "&resourceVersion=999999999999&timeoutSeconds=1"},
	{name: "watch from a malformed version", code: 500, line: watchIt + "&resourceVersion=x"},
	{name: "watch with initial events", code: 200, line: "GET ?watch=1&labelSelector=none&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan", show: "type object.metadata.annotations"},

	{name: "delete in a dry run", code: 200, line: "DELETE /$NAME?dryRun=All"},
	{name: "delete another UID", code: 409, line: "DELETE /$NAME", body: "{preconditions: {uid: other}}"},
	{name: "delete an old version", code: 409, line: "DELETE /$NAME", body: `{preconditions: {resourceVersion: "1"}}`},
	{name: "delete by an unknown policy", code: 422, line: "DELETE /$NAME?propagationPolicy=Other"},
	{name: "delete", code: 200, line: "DELETE /$NAME", body: `{preconditions: {uid: $UID, resourceVersion: "$VERSION"}}`},
	releaseIt,

	{name: "apply without a manager", code: 422, line: "PATCH /$NAME", body: wholeBody, as: asApply},
	{name: "apply an unknown field", code: 500, line: "PATCH /$NAME?fieldManager=a", body: unknownBody, as: asApply},
	{name: "apply with the UID of what has gone", code: 409, line: "PATCH /$NAME?fieldManager=a", body: "{$TYPE, metadata: {name: $NAME, labels: {test: a}, uid: other}, spec: {$SPEC}}", as: asApply},
	{name: "apply what is missing in a dry run", code: 201, line: "PATCH /$NAME?fieldManager=a&dryRun=All", body: wholeBody, as: asApply},
	{name: "apply what is missing", code: 201, line: "PATCH /$NAME?fieldManager=a", body: wholeBody, as: asApply, show: "metadata.managedFields#"},
	{name: "apply it again", code: 200, line: "PATCH /$NAME?fieldManager=a", body: wholeBody, as: asApply},
	{name: "apply more", code: 200, line: "PATCH /$NAME?fieldManager=a", body: editedBody, as: asApply},
	{name: "apply less", code: 200, line: "PATCH /$NAME?fieldManager=a", body: wholeBody, as: asApply},
	{name: "apply the same as another manager", code: 200, line: "PATCH /$NAME?fieldManager=b", body: wholeBody, as: asApply, show: "metadata.managedFields#"},
	{name: "apply another manager's field", code: 409, line: "PATCH /$NAME?fieldManager=c", body: "{$TYPE, metadata: {name: $NAME, labels: {test: c}}}", as: asApply},
	{name: "apply it by force", code: 200, line: "PATCH /$NAME?fieldManager=c&force=true", body: "{$TYPE, metadata: {name: $NAME, labels: {test: c}}}", as: asApply},
	{name: "apply a condition", code: 200, line: "PATCH /$NAME/status?fieldManager=d", body: `{$TYPE, metadata: {name: $NAME}, status: {conditions: [{type: Ready, status: "True"}]}}`, as: asApply, show: "status.conditions#", needs: "conditions"},

	{name: "delete in the foreground", code: 200, line: "DELETE /$NAME?propagationPolicy=Foreground"},
	{name: "delete again, and orphan", code: 200, line: "DELETE /$NAME?propagationPolicy=Orphan"},
	{name: "add a finalizer during the deletion", code: 422, line: "PATCH /$NAME", body: "{metadata: {finalizers: [example.com/late]}}", as: asStrategic},
	{name: "remove the finalizers", code: 200, line: "PATCH /$NAME", body: "{metadata: {finalizers: null}}", as: asMerge},
	{line: "POST ", body: "{$TYPE, metadata: {name: $NAME, labels: {test: a}, finalizers: [example.com/own]}, spec: {$SPEC}}"},
	{name: "delete a collection in a dry run", code: 200, line: "DELETE ?fieldSelector=metadata.name%3D$NAME&dryRun=All", show: "items#"},
	{name: "delete a collection", code: 200, line: "DELETE ?fieldSelector=metadata.name%3D$NAME", show: "items#"},
	releaseIt,
}
