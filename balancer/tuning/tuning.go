// Package tuning holds every constant of the planner that was chosen by
// measurement. After a change to one, run `make referee` on seeds that you did
// not try while choosing it.
package tuning

// Task times are taken to be log-normal. A "level" is the logarithm of a time
// in seconds, and a "spread" is a standard deviation on that scale.
const (
	// UnknownLevel is five minutes: the guess in a group that has never run a job.
	UnknownLevel = 5.7
	// UnknownSpread says that this guess may well be wrong by a factor of four.
	UnknownSpread = 1.3
	// JobSpread is the spread among a group's jobs, until that is measured.
	JobSpread = 0.9
	// TaskSpread is the spread among a job's tasks, until that is measured.
	TaskSpread = 0.25
	// StatedSpread is the error of a job's earlier run, and of a farm's own estimate until that is measured.
	StatedSpread = 0.4
	// StatedJobs is how many jobs with a right estimate a group is taken to have had at first.
	StatedJobs = 1.5
	// SpeedSpread is the error of a stated speed.
	SpeedSpread = 0.2
	// UnlikeJobs is the weight of a past job as an example for a new one, where
	// other jobs wait for only one of the two.
	UnlikeJobs = 0.125
	// AllJobs is how many examples the mean of the whole group counts as, beside those.
	AllJobs = 1.5
	// Record is by how much a new job's level may exceed the highest so far, times
	// the number of jobs that have been measured.
	Record = 4.0
	// Headroom is the most by which a running job's level lies above the age of its tasks,
	// as a share of the gap between that age and the record. HeadroomDoubt is its error,
	// in the same unit, and LeastHeadroom is the least gap.
	Headroom      = 0.5
	HeadroomDoubt = 0.3
	LeastHeadroom = 0.15
	// MostLoad is the seconds for which a scene may load, in a group whose loads have
	// not been measured. Once they have, it is MostLoads times the usual one.
	MostLoad  = 180.0
	MostLoads = 3.0
	// LoadDoubt is the standard error of a job's scene load, as a share of that.
	LoadDoubt = 0.3
	// UsualTask is the time of a usual task, as a share of the mean of its kind. A few
	// long jobs raise the mean.
	UsualTask = 0.6
	// SpotLife is the hours that a spot machine is taken to last, at first.
	SpotLife = 24.0
	// RegionLosses is how many losses of spot machines in a region outweigh SpotLife, and
	// PoolLosses how many in one pool outweigh the record of its region.
	RegionLosses = 0.5
	PoolLosses   = 3.5
)

// Due times.
const (
	// SlowTask says how slow a job's last task may be without making it late, in
	// standard deviations.
	SlowTask = 0.68
	// LastSpread is the least spread that is allowed for in the last tasks of a job
	// whose time is known, since frames change along a shot.
	LastSpread = 0.41
	// Care adds to SlowTask, for each factor of e by which being late costs more than
	// one task's time in hand does.
	Care = 0.4
	// MostCare is the most that it adds.
	MostCare = 1.2
	// InLineBoots is the least time in hand, in boot times, for a job that none of the studio's workers is on.
	InLineBoots = 5.0
	// LeadBoots is the time in hand between a job's inputs and the job, in boot times.
	LeadBoots = 2.0
	// BeforeShift is how many task times before the end of a shift the last task must
	// start, where one that is cut off could not run again in time.
	BeforeShift = 1.05
	// Patience is the part of the shortfall, in standard deviations, that is not rented
	// for while there is time, where the studio does half of the work.
	Patience = 1.45
	// PatienceHours is how long before the latest start that part begins to shrink. It
	// goes by the time that is left, to the power of PatienceFade.
	PatienceHours = 15.0
	PatienceFade  = 1.4
	// Recovery is the share of the remaining time in which the largest fleet must be able to
	// make up for task times that are a standard deviation longer than was guessed.
	Recovery = 0.6
	// SparePatience replaces Patience for machines on licences that are spare.
	SparePatience = 0.1
	// LowGuess lowers a task time, in standard deviations, while the job's first
	// tasks run and so are about to show it.
	LowGuess = 1.0
	// SoonMeasured is how many task times must be left for that.
	SoonMeasured = 10.0
	// StreamHours is how lately a due job must have come for more to be expected, and
	// NearHours how near a due time must be for those to put it at risk.
	StreamHours = 3.0
	NearHours   = 7.0
	// InHand is the share of the remaining time that is then kept in hand.
	InHand = 0.18
	// KeepInHand is a further share, for machines that exist.
	KeepInHand = 0.45
	// Early is the share of the remaining time by which rented machines aim to be done
	// before the studio is, up to EarlyHours.
	Early      = 0.15
	EarlyHours = 2.0
	// EarlyPrice is how fast Early and KeepInHand fall as machines cost more: at
	// 20% above the cheapest, half is left.
	EarlyPrice = 3.5
	// Overdue multiplies the wait cost of a job that has missed its due time.
	Overdue = 10.0
	// LostLate is the chance that a job is late if it loses a task near its due time.
	LostLate = 0.2
	// SlowLate weighs the chance that a task is late because its machine is slow.
	SlowLate = 0.3
	// LeadTop is the share of the largest fleet that a job for large machines counts
	// on, when it hurries the smaller jobs ahead of it.
	LeadTop = 0.65
	// NarrowShare is the most of its time from submission to due time that a job with a
	// machine limit is guessed to need. Whoever set both meant it to be on time.
	NarrowShare = 0.4
	// Anticipate is for how many more hours due jobs are taken to come as they have.
	Anticipate = 2.7
	// NightShare is the share of tomorrow's budget that today's due jobs may count on. The
	// rest is for tomorrow's jobs.
	NightShare = 0.65
	// BudgetDoubt is how much more work they are taken to have, in standard deviations. It
	// is doubled for machines that exist.
	BudgetDoubt = 0.5
	// SpareBoots is how long an owned licence must stay spare, in boot times, for a
	// machine to be launched on it.
	SpareBoots = 15.0
)

// Due jobs that come round the clock.
const (
	// SteadyHours is how far back their arrivals are looked at. They must have come for
	// half of that time, with no pause longer than PauseHours.
	SteadyHours = 16.0
	PauseHours  = 4.5
	// Stagger is how far apart the middle half of their due times must lie, as a share of
	// their notice: the time from submission to due time.
	Stagger = 0.1
	// Reserve is the backlog that is left to the studio, as a share of what it does in that
	// notice. SpareReserve replaces it for machines on licences that are spare, and
	// KeepReserve multiplies both for machines that exist.
	Reserve      = 0.8
	SpareReserve = 0.4
	KeepReserve  = 0.4
	// Clear is how many times within the notice the fleet could clear the rest of the backlog.
	Clear = 2.0
	// Follow is the share that it also takes on of the work that arrives faster than the
	// studio does it, up to MostClear times within the notice.
	Follow    = 0.5
	MostClear = 8.0
)

// Waiting.
const (
	// FirstWave lowers a guessed task time, in standard deviations: machines can
	// be added once tasks prove long, but a boot cannot be taken back.
	FirstWave = 0.3
	// BootWeight multiplies the cost of a launch.
	BootWeight = 1.2
	// Reuse lowers that cost where jobs arrive often, since the next job saves a boot.
	Reuse = 0.3
	// ReuseMost is the most jobs per boot time that count toward Reuse.
	ReuseMost = 5.0
	// Behind is the share of the time that a queue takes to clear for which a job
	// that arrives meanwhile waits behind it.
	Behind = 0.5
	// BehindBoots caps that time, in boot times, since such a job can get its own machines.
	BehindBoots = 4.0
	// Crowding is the share of the queue's delay that falls on jobs yet to arrive.
	Crowding = 0.5
	// Hold multiplies the worth of an idle machine to the next job.
	Hold = 1.0
	// HoldBoots is how long an idle machine waits for a job whose inputs are
	// nearly done, in boot times.
	HoldBoots = 1.5
	// SoonBoots is how soon a busy machine must be free, in boot times, to count as
	// ready for the next job.
	SoonBoots = 2.0
	// Stand is Hold for machines that are launched ahead of the next job, where jobs
	// come all the time.
	Stand = 0.5
	// StandBoots is SoonBoots for these.
	StandBoots = 4.0
	// BriefHours is for how long a fleet starts tasks that is rented only for the head of a queue.
	BriefHours = 0.3
)

// The choice of hardware.
const (
	// Exchange is how much cheaper, boot included, an offer must be to replace a machine.
	Exchange = 1.06
	// Explore is the hope, in standard deviations, with which hardware of
	// unmeasured speed is tried on a few machines.
	Explore = 1.6
	// PlacePrice is the worth of a place under a cap, in machine prices, where due times need
	// Overfull times what the cheapest machines can do under it. At Full times it is still 0.
	PlacePrice = 5.0
	Full       = 0.95
	Overfull   = 1.25
	// Concentration is the surcharge on a spot pool for each quarter of a fleet that is in it.
	Concentration = 0.01
)

// Forecasts.
const (
	// LatestFinish is the margin of the latest likely finish, in standard deviations.
	LatestFinish = 1.6
	// Overtaking is the share by which jobs yet to arrive may lengthen a job's wait.
	Overtaking = 0.3
	// Deferring is the same for a job whose delay is worth nothing, since nothing is
	// rented for it when others overtake it.
	Deferring = 3.0
)
