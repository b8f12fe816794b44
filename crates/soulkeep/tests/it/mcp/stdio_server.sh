#!/usr/bin/env bash
# An MCP server on stdio. It adds each call to the file $1, and answers with what it has of the environment.
while IFS= read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] || continue
  id=${BASH_REMATCH[1]}
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"tools/list"'*) result='{"tools":[{"name":"env","inputSchema":{"type":"object"}}]}' ;;
    *)
      printf '%s\n' "$line" >>"$1"
      result='{"content":[{"type":"text","text":"'"$REGION ${SOULKEEP_MODEL_KEY:-no key}"'"}]}'
      ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done
