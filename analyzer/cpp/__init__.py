"""The C++ front end: masking, parsing, includes and name lookup, all without a compile database."""
