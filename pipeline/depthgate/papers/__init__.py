"""The published methods that the default is measured against: Alyuz's `thesis` and `parts`, and Krizaj's `rcm`."""
