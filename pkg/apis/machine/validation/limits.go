package validation

// Limits that are set well above real use. docs/reference/limits.md lists them.
const (
	// MaxReplicas bounds the size of one pool.
	MaxReplicas = 10000

	// MaxSizes bounds the sizes of a pool or a class.
	MaxSizes = 100

	maxPlacements     = 1200
	maxZones          = 32
	maxFallbacks      = 16
	maxNodeKeys       = 256
	maxReadinessGates = 32
	maxTaints         = 64
	maxHooks          = 32
	maxListItems      = 1000
	maxStringLength   = 512
	maxSize           = 1 << 50
)
