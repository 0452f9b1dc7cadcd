# Moves a domain user's file to where only root can read it, and prints its
# owner. It follows owner.sh. Variables: folder and name.

# From here on the folder cannot be swapped for a link.
cd -P -- "$folder" 2>/dev/null || unfit "there is no such file"
[[ $PWD == "$folder" ]] || unfit "the path leads through a link; give the file's own"
[[ -e ./$name || -L ./$name ]] || unfit "there is no such file"
case $(stat --file-system --format=%T .) in
proc | sysfs | cgroup* | mqueue) unfit "it belongs to the system, not to a domain user" ;;
esac
found=$(stat --format='%u %F' "./$name") || unfit "there is no such file"
[[ $found == *regular* ]] || unfit "it is not an ordinary file"
find_owner "${found%% *}"

install -d -m 700 /var/lib/labctl/quarantine
kept=$(mktemp --directory /var/lib/labctl/quarantine/XXXXXXXX)/$name
if ! mv --no-target-directory "./$name" "$kept"; then
	[[ -e ./$name ]] || unfit "there is no such file"
	fail "the file cannot be moved"
fi
if [[ $(stat --format=%u "$kept") != "${found%% *}" ]]; then
	mv --no-target-directory "$kept" "./$name"
	unfit "another file has taken its place"
fi
# A file that its owner has made again since is another.
[[ ! ./$name -ef $kept ]] || fail "the file is still in its place"
echo "owner $owner"
