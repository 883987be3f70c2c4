"""The checks, a family a file. Every function here that `@check` declares is part of each audit."""
