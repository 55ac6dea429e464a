# shellcheck shell=bash
# Completion for sonde. The build puts the functions made from sonde's option tables ahead of this text:
#   _sonde_commands          prints the commands
#   _sonde_flags COMMAND     prints its flags
#   _sonde_value COMMAND FLAG  prints the kind of value that the flag needs, or fails if it needs none
#   _sonde_runs COMMAND      succeeds if the first plain word starts a program to run

# _sonde_offer COMPGEN-ARGUMENT...
_sonde_offer() {
	mapfile -t COMPREPLY < <(compgen "$@")
}

_sonde_offer_files() {
	compopt -o filenames 2>/dev/null
	_sonde_offer "$1" -- "$2"
}

# _sonde_offer_value KIND WORD: in a list, completes what follows the last comma.
_sonde_offer_value() {
	local last=${2##*,} processes
	local ahead=${2%"$last"}

	case $1 in
	file) _sonde_offer_files -f "$2" ;;
	directory) _sonde_offer_files -d "$2" ;;
	user) _sonde_offer -u -- "$2" ;;
	pid)
		processes=(/proc/[0-9]*)
		_sonde_offer -P "$ahead" -W "${processes[*]#/proc/}" -- "$last"
		;;
	event) _sonde_offer -P "$ahead" -W "$("${COMP_WORDS[0]}" list --raw-dump hw sw cache pmu 2>/dev/null)" -- "$last" ;;
	words:*) _sonde_offer -W "${1#words:}" -- "$2" ;;
	esac
}

# _sonde_offer_program INDEX WORD: the program to run starts at that index.
_sonde_offer_program() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif ((COMP_CWORD == $1)); then
		_sonde_offer_files -c "$2"
	else
		_sonde_offer_files -f "$2"
	fi
}

_sonde() {
	local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} kind i

	COMPREPLY=()
	if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
		_sonde_offer -W "$(_sonde_commands)" -- "$word"
		return
	fi
	# The shell hands over --flag=a:b as five words.
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_sonde_offer_program $((i + 1)) "$word"
			return
		elif kind=$(_sonde_value "$command" "${COMP_WORDS[i]}"); then
			[[ ${COMP_WORDS[i + 1]} == = ]] && ((++i < COMP_CWORD)) || [[ $word != = ]] || word=
			if ((++i >= COMP_CWORD)); then
				_sonde_offer_value "$kind" "$word"
				return
			fi
		elif [[ ${COMP_WORDS[i]} == [:=] ]]; then
			((++i < COMP_CWORD)) || return
		elif [[ ${COMP_WORDS[i]} != -* ]] && _sonde_runs "$command"; then
			_sonde_offer_program "$i" "$word"
			return
		fi
	done
	if [[ $word == -* ]]; then
		_sonde_offer -W "$(_sonde_flags "$command")" -- "$word"
	elif _sonde_runs "$command"; then
		_sonde_offer_program "$COMP_CWORD" "$word"
	else
		_sonde_offer_files -f "$word"
	fi
}

complete -F _sonde sonde
