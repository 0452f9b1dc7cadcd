package npm

// FindRegistry lets a test see the registry without a request to it.
var FindRegistry = findRegistry
