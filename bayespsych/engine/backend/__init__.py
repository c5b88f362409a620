"""Every use of an API that its library does not document."""
