# Puts rules at the head of the router's firewall, so that they cut open
# connections too. Variable: rules, each a line that begins with its chain.
has() { [[ $(nft list chain inet labctl "$1") == *$'\t'"$2"$'\n'* ]]; }

while read -r chain rule; do
	has "$chain" "$rule" || nft insert rule inet labctl "$chain" "$rule"
	has "$chain" "$rule" || fail "the firewall lacks the rule $rule"
done <<<"$rules"
