version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: module=hpcagent
  - local: protoc-gen-go-grpc
    out: .
    opt: module=hpcagent
