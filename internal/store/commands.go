package store

// Commands is the table of people's commands that have taken effect, with their results.
type Commands struct{ tx *Tx }

// Commands returns the table.
func (tx *Tx) Commands() Commands { return Commands{tx} }

// Add stores a command with its result, which is never erased. It does nothing for an empty id.
func (t Commands) Add(tenant, id string, result any) error {
	if id == "" {
		return nil
	}
	return t.tx.exec(`INSERT INTO commands (tenant, id, created_at, result) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		tenant, id, t.tx.Now.UnixMicro(), asJSON{result})
}

// Find reports whether a command is stored, and decodes its result into a pointer, which may be nil.
func (t Commands) Find(tenant, id string, result any) (bool, error) {
	if id == "" {
		return false, nil
	}
	if result == nil {
		result = new(any)
	}
	err := t.tx.get(`SELECT result FROM commands WHERE tenant = $1 AND id = $2`, args{tenant, id}, asJSON{result})
	return err == nil, IgnoreNotFound(err)
}
