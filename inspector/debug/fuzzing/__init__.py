"""Finding the program on which a pass is wrong, by varying those on which it fires."""
