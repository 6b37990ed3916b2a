# shellcheck shell=bash
# Bash completion. It asks the program itself, so it cannot fall behind.
_quietcore_commands() {
	"$1" --help | sed -nE '/^Example:/q; s/^  ([a-z]+( [a-z]+)?)  .*/\1/p'
}

_quietcore_partitions() {
	"$1" status --verbose 2>/dev/null | awk '/^[^ ]/ && $2 ~ /^CPUs?$/ && $1 != "housekeeping" { print $1 }'
}

# The options if one is being typed, or else the choices of the option before.
_quietcore_options() {
	local previous=$1 current=$2
	shift 2
	"$@" --help --verbose 2>/dev/null | awk -v previous="$previous" -v current="$current" '
		!/^  --/ { next }
		current ~ /^-/ { print $1 }
		$1 == previous && $2 ~ /^[a-z|]+$/ && gsub(/\|/, " ", $2) { print $2 }'
}

_quietcore() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local program=${COMP_WORDS[0]} command=("${COMP_WORDS[1]}") commands words
	commands=$(_quietcore_commands "$program")

	if ((COMP_CWORD == 1)); then
		words="$(cut -d' ' -f1 <<<"$commands" | uniq) --help --version"
	elif ((COMP_CWORD == 2)) && [[ $commands == *"$previous "* ]]; then
		words=$(awk -v first="$previous" '$1 == first { print $2 }' <<<"$commands")
	elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
		words= # the rest is another command's
	elif [[ $previous == --in || (${command[0]} == teardown && $current != -*) ]]; then
		words=$(_quietcore_partitions "$program")
	else
		[[ $commands == *"${command[0]} "* ]] && command+=("${COMP_WORDS[2]}")
		words=$(_quietcore_options "$previous" "$current" "$program" "${command[@]}")
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _quietcore quietcore
