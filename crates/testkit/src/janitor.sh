#!/bin/sh
# Waits for standard input to close, ends the servers and clusters under $1, and removes it.
read -r _

# Succeeds while process $1 runs a program whose name starts with $2. The name guards against a reused pid.
runs() {
  case $(cat "/proc/$1/stat" || ps -o comm= -p "$1") in
    *") Z "*) return 1 ;;
    *"($2"* | */"$2"* | "$2"*) return 0 ;;
    *) return 1 ;;
  esac
}

# Sends signal $3 to process $1 if it runs program $2, and waits for its end.
end() {
  runs "$1" "$2" && kill "-$3" "$1"
  tries=500
  while runs "$1" "$2" && [ $((tries -= 1)) -gt 0 ]; do sleep 0.02; done
}

# Servers go first, or they would start their clusters again.
find "$1" -maxdepth 3 -name server.pid | while IFS= read -r file; do
  end "$(cat "$file")" soulkeep KILL
done

find "$1" -name postmaster.pid | while IFS= read -r file; do
  socket=$(sed -n 5p "$file")
  end "$(sed -n 1p "$file")" postgres QUIT
  case $socket in
    /tmp/soulkeep-*) rm -f "$socket"/.s.PGSQL.* && rmdir "$socket" ;;
  esac
done

rm -rf "$1"
