{{/* The reference of an image. It takes a list: the root context, and image.manager or image.gateway. */}}
{{- define "writ.image" -}}
{{- $root := first . }}{{ $image := last . -}}
{{- with $root.Values.image.registry }}{{ trimSuffix "/" . }}/{{ end -}}
{{ $image.name }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}
{{- with $image.digest }}@{{ . }}{{ end -}}
{{- end }}

{{/* The manager's flags for the console. It takes the value console. */}}
{{- define "writ.consoleFlags" -}}
{{- if not (and .url .oidc.issuer .oidc.clientID) }}
{{- fail "console.enabled: set console.url, console.oidc.issuer and console.oidc.clientID too" }}
{{- end }}
- --console-session-ttl={{ .sessionTTL }}
{{- $flags := dict "issuer" .oidc.issuer "client-id" .oidc.clientID "ca-file" .oidc.caFile "scopes" (join " " .oidc.scopes)
  "username-claim" .oidc.usernameClaim "username-prefix" .oidc.usernamePrefix "groups-claim" .oidc.groupsClaim "groups-prefix" .oidc.groupsPrefix }}
{{- range $name, $value := $flags }}
- {{ printf "--console-oidc-%s=%s" $name ($value | default "") | quote }}
{{- end }}
{{- range .oidc.groups }}
- {{ printf "--console-oidc-group=%s" . | quote }}
{{- end }}
{{- end }}
