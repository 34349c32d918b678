"""Every sentence of an answer. The analysis gives data, and this package puts it into words."""
