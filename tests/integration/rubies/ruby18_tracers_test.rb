require_relative '../support/ruby18'
require_relative '../support/servers'

class Ruby18TracersTest < IntegrationTestCase
  include Ruby18

  on_rubies 'gc', ALL do |ruby|
    target = start_commanded(stripped(ruby))
    memprof!('attach', target.pid)
    perform target, :keep
    assert_operator traced(target, 'gc')['calls'], :>, 1
    memprof!('reset', target.pid)
    assert_equal [0, 0], traced(target, 'gc').values_at('calls', 'time_ms')
    perform target, :collect
    memprof!('detach', target.pid)
    figures = traced(target, 'gc')
    assert_equal [3, 0, 3], figures.values_at('calls', 'minor', 'major')
    assert_includes (figures['time_ms'] / 3.1)...figures['time_ms'], figures['longest_pause_ms']
  end

  on_rubies 'malloc', ALL do |ruby|
    target = start_commanded(ruby)
    memprof!('attach', target.pid, '--trace', 'all')
    perform target, :buffers
    line = traced(target, 'malloc')['sites'].find { _1['line'] == line_of(SCRIPT, :buffers) }
    assert_includes 2_000_000..2_001_000, line['requested']
    assert_empty other_warnings(report(target.pid))
  end

  on_rubies 'files_through_c_streams', ALL do |ruby|
    path = File.join(File.realpath(folder), 'lines')
    target = start_commanded(ruby, SCRIPT, path)
    memprof!('attach', target.pid, '--trace', 'fd')
    perform target, :files
    files = traced(target, 'fd')['files'].to_h { [_1['file'], _1.values_at('read_bytes', 'written_bytes')] }
    assert_equal [[10_000, 10_000], [0, 50_000]], files.values_at(path, "#{path}.2")
  end

  on_rubies 'redis', ALL do |ruby|
    target = TCPSocket.open(Servers::HOST, Servers.redis) { start_commanded(ruby, 3 => _1) }
    memprof!('attach', target.pid, '--trace', 'redis')
    perform target, :redis
    assert_equal [5, { 'notfound' => 5 }], traced(target, 'redis')['get'].values_at('calls', 'responses')
  end

  on_rubies 'requests', ALL do |ruby|
    client, served = UNIXSocket.pair
    target = start_commanded(ruby, 3 => served)
    memprof!('attach', target.pid, '--trace', 'requests')
    2.times do |id|
      client.write("GET /widgets/#{id} HTTP/1.1\r\nHost: shop\r\n\r\n")
      perform target, :answer
    end
    endpoint, = traced(target, 'requests')
    assert_equal ['GET /widgets/:id', 2], endpoint.values_at('endpoint', 'calls')
    assert_includes 2800..2850, endpoint['allocated'] # Each Widget's block has a varmap.
  end

  on_rubies 'native_stacks_have_ruby_frames', ALL do |ruby|
    target = start_commanded(ruby)
    memprof!('attach', target.pid, '--native')
    perform target, *[:buffers] * 20
    frames = report(target.pid, '--native')['native'].max_by { _1['allocated_bytes'] }['frames']
    assert_equal ['String#*', 'Object#buffers', 'Integer#times'].map { [_1, line_of(SCRIPT, :buffers)] },
                 frames.select { _1['file']&.end_with?('.rb') }.first(3).map { _1.values_at('method', 'line') }
    assert_operator frames.index { _1['method'] == '<main>' }, :<, frames.index { _1['method'].include?('libc_start') } || 1000
  end

  private

  def traced(target, tracer) = report(target.pid)['tracers'][tracer]
end
