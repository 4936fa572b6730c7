"""The files of keyword search: keyword lists, hit lists and NIST's experiment control files (ECF)."""
