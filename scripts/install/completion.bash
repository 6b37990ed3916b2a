# shellcheck shell=bash
# Bash completion. It asks the program's own --help, so it cannot fall behind.
_quietcore() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local program=${COMP_WORDS[0]} command=("${COMP_WORDS[1]}") commands words
	commands=$("$program" --help | sed -nE '/^Commands:/,/^$/s/^  ([a-z]+( [a-z]+)?)  .*/\1/p')

	if ((COMP_CWORD == 1)); then
		words="$(cut -d' ' -f1 <<<"$commands" | uniq) --help --version"
	elif ((COMP_CWORD == 2)) && [[ $commands == *"$previous "* ]]; then
		words=$(awk -v first="$previous" '$1 == first { print $2 }' <<<"$commands")
	elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]]; then
		[[ $commands == *"${command[0]} "* ]] && command+=("${COMP_WORDS[2]}")
		words=$("$program" "${command[@]}" --help 2>/dev/null | awk -v previous="$previous" -v current="$current" '
			!/^  --/ { next }
			current ~ /^-/ { print $1 }
			$1 == previous && $2 ~ /^[a-z|]+$/ && gsub(/\|/, " ", $2) { print $2 }')
	fi
	mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$current")
}
complete -o default -F _quietcore quietcore
