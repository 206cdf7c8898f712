require 'zlib'
require_relative '../support/integration_test_case'

# A --native report reaches a container's files through its process, but through no other.
class SameProcessTest < IntegrationTestCase
  PID_OFFSET = 36

  def opens_memory_of?(pid, profile)
    log = File.join(folder, 'strace.log')
    # LeakSanitizer cannot run under a tracer.
    env = { 'ASAN_OPTIONS' => "#{sanitizer_options['ASAN_OPTIONS']}:detect_leaks=0" }
    memprof!('report', profile, '--native', env: env, through: ['strace', '-y', '-o', log, '-e', 'trace=openat'])
    File.read(log).include?("/proc/#{pid}/mem")
  end

  def test_only_the_recorded_process_is_opened
    recorded, other = Array.new(2) { start_ruby('large_tables.rb', 'sites') }
    memprof!('attach', recorded.pid, '--native')
    recorded.ask(5000)
    memprof!('detach', recorded.pid, '-o', saved = File.join(folder, 'saved.memprof'))
    assert opens_memory_of?(recorded.pid, saved)

    # As if the pid had been reused, or the profile came from another host.
    bytes = File.binread(saved)[...-4]
    bytes[PID_OFFSET, 4] = [other.pid].pack('l<')
    File.binwrite(saved, bytes + [Zlib.crc32(bytes)].pack('L<'))
    refute opens_memory_of?(other.pid, saved)
  end
end
