package gpu

import (
	"encoding/binary"
	"errors"
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/dtype"
	"ncclbench/internal/native"
	"ncclbench/internal/nccl"
	"ncclbench/internal/plan/group"
	"ncclbench/internal/result"
)

type comm struct {
	device     *device
	nccl       *nccl.Comm
	timeout    time.Duration
	begin, end native.Call
	mulSums    map[dtype.Type]nccl.Op
	symmetric  bool
	closed     bool
}

func (d *device) Connect(groups *group.Groups, options backend.CommOptions) (backend.Comm, error) {
	join := d.joinByID
	hasDefaultOptions := options == backend.CommOptions{}
	if len(d.team.Processes) == 1 && groups.IsWhole() && hasDefaultOptions {
		join = d.joinAll
	}
	joined, err := join(groups, nccl.Config{
		Timeout:     options.Timeout,
		MinCTAs:     options.MinChannels,
		MaxCTAs:     options.MaxChannels,
		CTAPolicy:   options.CTAPolicy,
		MaxP2PPeers: options.MaxPeers,
	})
	if joined == nil {
		return nil, err
	}
	if err != nil {
		if options.Timeout > 0 {
			err = errors.Join(err, joined.Abort())
		}
		return nil, err
	}
	c := &comm{
		device:  d,
		nccl:    joined,
		timeout: options.Timeout,
		begin:   joined.GroupStart(),
		end:     joined.GroupEnd(),
		mulSums: map[dtype.Type]nccl.Op{},
	}
	d.driver.comms[d.team.Thread] = append(d.driver.comms[d.team.Thread], c)
	return c, nil
}

// joinAll is for a job of one process. One thread makes the communicators of all the ranks.
func (d *device) joinAll(*group.Groups, nccl.Config) (*nccl.Comm, error) {
	d.team.Once(func() {
		var err error
		d.driver.joined, err = d.driver.nccl.JoinAll(d.driver.opened)
		if err != nil {
			d.team.Fail(err)
		}
	})
	return d.driver.joined[d.team.Thread], nil
}

// joinByID has each group's first rank make an ID and send it to the others. Then all join.
func (d *device) joinByID(groups *group.Groups, config nccl.Config) (*nccl.Comm, error) {
	own, place := groups.Find(d.team.Rank)
	var id nccl.ID
	var err error
	if own != nil && place == 0 {
		// Do not return yet on an error: the other ranks wait for this one in the exchange below.
		id, err = d.driver.nccl.NewID()
	}
	record, _ := binary.Append(nil, binary.LittleEndian, id) // an ID has a fixed size
	if groups.IsWhole() {
		record = d.team.Broadcast(record)
	} else {
		all := d.team.Allgather(record)
		if own != nil {
			record = all[own.Ranks[0]*len(record):]
		}
	}
	_, _ = binary.Decode(record, binary.LittleEndian, &id)
	switch {
	case own == nil || err != nil:
		return nil, err
	case id == nccl.ID{}:
		// The first rank's error names the cause. Give that rank time to report it first.
		time.Sleep(time.Second)
		return nil, errors.New("the group's first rank could not start NCCL")
	}
	return d.driver.nccl.Join(id, len(own.Ranks), place, config)
}

func (c *comm) Register(buffer native.Address, bytes int64, how result.Registration) (bool, error) {
	c.symmetric = how == result.Symmetric
	return c.nccl.Register(buffer, bytes, c.symmetric)
}

func (c *comm) Begin() error { return c.begin.Run() }
func (c *comm) End() error   { return c.end.Run() }

// Abort does nothing if the communicator is already closed.
func (c *comm) Abort() error {
	if c.closed {
		return nil
	}
	c.closed = true
	return c.nccl.Abort()
}

func (c *comm) Close() error {
	if c.timeout > 0 || c.closed {
		return c.Abort() // only an abort needs no answer from the other ranks
	}
	c.closed = true
	return c.nccl.Destroy()
}
