# frozen_string_literal: true

require_relative '../targets/peers'

# Lets the benchmarks give a server commands, as GET /bench/VERB[/PEER[?ARGUMENT]].
class BenchControl
  def initialize(app)
    @app = app
  end

  def call(env)
    return @app.call(env) unless env['PATH_INFO'].start_with?('/bench/')

    verb, peer = env['PATH_INFO'].split('/').drop(2)
    arguments = env['QUERY_STRING'].split('&').map { |word| URI.decode_www_form_component(word) }
    [200, { 'Content-Type' => 'text/plain' }, [perform(verb, peer, arguments).to_s]]
  end

  private

  def perform(verb, peer, arguments)
    case verb
    when 'collect' then GC.start
    when 'allocated' then GC.stat(:total_allocated_objects)
    when 'collections' then GC.count
    else Peers.command(verb, peer, *arguments)
    end
  end
end

RedmineInstance.middleware << BenchControl
