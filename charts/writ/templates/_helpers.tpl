{{/* The reference of an image. It takes a list: the root context, and image.manager or image.gateway. */}}
{{- define "writ.image" -}}
{{- $root := first . }}{{ $image := last . -}}
{{- with $root.Values.image.registry }}{{ trimSuffix "/" . }}/{{ end -}}
{{ $image.name }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}
{{- with $image.digest }}@{{ . }}{{ end -}}
{{- end }}
