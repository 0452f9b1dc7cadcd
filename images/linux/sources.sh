# Gives apt its sources, unless it has some. Variables: sources.
grep -qs '^[^#]' /etc/apt/sources.list /etc/apt/sources.list.d/* || put /etc/apt/sources.list "$sources"
