package state

// Learned is what package estimate has found out.
type Learned struct {
	Samples Table[Sample] // by job id; a bounded number for each group
	Records Table[Record] // by kind of machine, whatever its image
	Speeds  Table[Speed]  // by group and type of hardware
	Shifts  Table[Shift]  // by the pattern of a class of the studio's machines
	Idlers  Table[Idler]  // by the name of a worker of the studio
}

func (l *Learned) tables() []namedTable {
	return []namedTable{{"sample", &l.Samples}, {"record", &l.Records}, {"speed", &l.Speeds}, {"shift", &l.Shifts}, {"idler", &l.Idlers}}
}

// Sample is a recent job, kept as an example of what its group is sent.
type Sample struct {
	Group     string  `json:"group"`
	Name      string  `json:"name"`
	Arrived   Time    `json:"arrived"` // 0 if it was there before anybody looked
	Seen      Time    `json:"seen"`
	Left      Time    `json:"left"`
	Loads     float64 `json:"loads"`     // its tasks, over those that a worker runs at once
	Weight    float64 `json:"weight"`    // 1, and 1 more for each job that waits for it
	Dependent bool    `json:"dependent"` // it waited for other jobs, so it was seen coming
	Unhurried bool    `json:"unhurried"` // its delay is worth nothing

	// A task's time at speed 1, as the logarithm of seconds.
	Level  float64 `json:"level"`           // the mean
	Doubt  float64 `json:"doubt"`           // its standard error; 0 while nothing is known
	Spread float64 `json:"spread"`          // the standard deviation among tasks
	Guess  float64 `json:"guess"`           // until a task ends: the longest that one has run
	Stated float64 `json:"stated,omitzero"` // the farm's estimate before any task had ended
	Tasks  float64 `json:"tasks"`           // how many timed tasks Level and Spread rest on

	Load     float64      `json:"load"`     // seconds that a worker's first task takes longer
	Counted  int          `json:"counted"`  // the farm's count of finished tasks at the last look
	Open     int          `json:"open"`     // and of the others
	Progress Time         `json:"progress"` // since when tasks have run without one finishing
	Timings  [6]TaskTimes `json:"timings"`  // not yet taken into Speeds

	// A clock, for farms that give only counts: at Since, Running tasks ran, and
	// had run for Busy seconds in all.
	Busy    float64 `json:"busy"`
	Since   Time    `json:"since"`
	Running int     `json:"running"`
}

// TaskTimes is the tasks of one job that one type of hardware has finished.
type TaskTimes struct {
	Hardware string  `json:"hardware"`
	Tasks    float64 `json:"tasks"`
	Sum      float64 `json:"sum"`   // of the logarithms of their seconds
	Speed    float64 `json:"speed"` // as it was believed to be
}

// Record is how a kind of machine has done.
type Record struct {
	Boot    float64 `json:"boot"`    // mean seconds from launch to joining
	Boots   float64 `json:"boots"`   // how many launches the mean rests on
	Workers int     `json:"workers"` // on each machine

	// Of spot instances that are gone; older ones fade.
	Hours    float64 `json:"hours"`
	Reclaims float64 `json:"reclaims"`
	// Together is the sum, over those reclaims, of the others that were seen in the same cycle.
	Together float64 `json:"together"`
}

// Speed is how fast a type of hardware renders a group's tasks.
type Speed struct {
	Log      float64 `json:"log"` // the logarithm of the speed
	Variance float64 `json:"variance"`
}

// Shift is the workers of a class that came for its latest shift.
type Shift struct {
	Began    Time       `json:"began"`
	Workers  int        `json:"workers"` // the most that were online at once
	Groups   StringList `json:"groups"`
	CPUs     float64    `json:"cpus"`
	MemoryGB float64    `json:"memory_gb"`
	GPUs     float64    `json:"gpus"`
}

// Idler is a worker of the studio that idles beside tasks which it should take.
type Idler struct {
	Since Time `json:"since"`
}
