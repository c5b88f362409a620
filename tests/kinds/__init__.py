"""Every public call on every kind of fit. A new feature adds its row to `table.KINDS`."""
