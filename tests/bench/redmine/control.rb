# frozen_string_literal: true

require_relative '../targets/peers'

# Lets the benchmarks give a server commands, as GET /bench/VERB[/PEER].
class BenchControl
  def initialize(app)
    @app = app
  end

  def call(env)
    return @app.call(env) unless env['PATH_INFO'].start_with?('/bench/')

    verb, peer = env['PATH_INFO'].split('/').drop(2)
    [200, { 'Content-Type' => 'text/plain' }, [perform(verb, peer).to_s]]
  end

  private

  def perform(verb, peer)
    case verb
    when 'collect' then GC.start
    when 'allocated' then GC.stat(:total_allocated_objects)
    when 'collections' then GC.count
    else Peers.command(verb, peer)
    end
  end
end

RedmineInstance.middleware << BenchControl
