# The shop of oracle.mjs on graphql-ruby: ruby oracle.rb PORT

require "graphql"
require "json"
require "webrick"

WRITES = []

# The engine reports only this class in a reply. Any other escapes from `execute`.
def explode = raise(GraphQL::ExecutionError, "boom")

class Order < GraphQL::Schema::Object
  field :id, String, null: false
  field :broken, String, null: true
  field :strict_broken, String, null: false
  field :strict_null, String, null: false

  def broken = explode
  def strict_broken = explode
  def strict_null = nil
end

class QueryType < GraphQL::Schema::Object
  field(:count, Integer, null: false) { argument :reference, String, required: true }

  def count(reference:) = WRITES.count(reference)
end

class MutationType < GraphQL::Schema::Object
  { order: true, strict_order: false }.each do |name, null|
    field name, Order, null: null, resolver_method: :place do
      argument :reference, String, required: true
      argument :fail, String, required: false
    end
  end

  def place(reference:, fail: nil)
    explode if fail == "before"
    WRITES << reference
    explode if fail == "after"
    { id: reference } unless fail == "null"
  end
end

class Shop < GraphQL::Schema
  query QueryType
  mutation MutationType
end

server = WEBrick::HTTPServer.new(
  BindAddress: "127.0.0.1",
  Port: Integer(ARGV[0]),
  Logger: WEBrick::Log.new($stderr, WEBrick::Log::FATAL),
  AccessLog: [],
  # Headers and body are written apart, so each reply would otherwise wait for a delayed ACK.
  AcceptCallback: ->(socket) { socket.setsockopt(:TCP, :NODELAY, true) }
)
server.mount_proc("/graphql") do |request, response|
  body = JSON.parse(request.body)
  response.status = Integer(request["X-Status"] || 200)
  response.content_type = "application/json"
  response.body = Shop.execute(body["query"], variables: body["variables"]).to_json
end
trap("TERM") { exit! }
server.start
