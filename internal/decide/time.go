package decide

import "time"

// keepTimeEvery spares the flash: four small writes a day.
const keepTimeEvery = 6 * time.Hour

// Time is what the node knows of the date. The machine's own clock is no part of
// it, as one wrong reading in the future would be kept, and spoil every later boot.
type Time struct {
	// Known had passed when Facts.Now was At. It is a time server's word, or else what the boot began with.
	Known time.Time
	At    time.Duration
	// Kept is what the next boot would begin with.
	Kept time.Time
}

// keepTime also goes back, which only a time server can make it do.
func (d *Desired) keepTime(f *Facts) {
	now := f.Time.Known.Add(f.Now - f.Time.At)
	if !f.Time.Known.IsZero() && now.Sub(f.Time.Kept).Abs() >= keepTimeEvery {
		d.KeepTime = now
	}
}
