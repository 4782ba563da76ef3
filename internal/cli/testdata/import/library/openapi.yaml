openapi: 3.0.3
info: {title: Library, version: "1"}
servers:
  - url: https://{branch}.library.example/v1/
    variables:
      branch: {default: central}
security:
  - staffKey: []
paths:
  /books:
    get:
      operationId: listBooks
      tags: [books]
      summary: Search the catalogue.
      parameters:
        - {name: genre, in: query, explode: false, schema: {type: array, items: {type: string}}}
        - {name: after, in: query, schema: {type: integer, maximum: 9223372036854775807}}
        - {name: session, in: cookie, schema: {type: string}}
      responses:
        200: {description: The books.}
    post:
      operationId: books.add
      tags: [books]
      summary: Add a book.
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Book"}
      responses:
        201: {description: Added.}
  /books/{id}:
    parameters:
      - {$ref: "shared.yaml#/parameters/id"}
    get:
      tags: [books]
      responses:
        200: {description: The book.}
    head:
      responses:
        200: {description: It exists.}
  /books/{id}/cover:
    put:
      operationId: setCover
      requestBody:
        content:
          multipart/form-data: {}
      responses:
        204: {description: Set.}
components:
  securitySchemes:
    staffKey: {type: apiKey, in: header, name: X-Staff-Key}
  schemas:
    Book:
      type: object
      required: [id, title]
      properties:
        id: {type: integer, readOnly: true}
        title: {type: string}
        price: {type: number, minimum: 0, exclusiveMinimum: true, nullable: true}
        sequel: {$ref: "#/components/schemas/Book"}
