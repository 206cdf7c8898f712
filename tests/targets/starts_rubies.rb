# Starts itself again in each way that ARGV names. Without arguments it only allocates.
class Kept; end
class Dropped; end
SELF = [RbConfig.ruby, '--disable-gems', '-rrbconfig', __FILE__].freeze

def await(pid)
  Process.wait(pid)
  abort 'a child failed' unless $?.success?
end

if ARGV.empty? || $PROGRAM_NAME != __FILE__
  KEPT = Array.new(100) { Kept.new } # @kept
  TEXT = 'x' * 3_000_000 # @text
  GC.disable
  500.times { Dropped.new } # @dropped
end

ARGV.each do |way|
  case way
  when 'system' then system(*SELF) or abort
  when 'shell' then system("true && #{SELF.join(' ')} | cat") or abort
  when 'thread' then Thread.new { await(spawn(*SELF)) }.join
  when 'fork_exec' then await(fork { exec(*SELF) })
  when 'thread_exec' then await(spawn(*SELF, 'exec_in_thread'))
  when 'exec_in_thread' then Thread.new { exec(*SELF) }.join
  when 'parallel' then Array.new(2) { spawn(*SELF) }.each { |pid| await(pid) }
  when 'worker'
    await(fork do
      puts Process.pid
      $stdout.flush
      $stdin.gets
      system(*SELF) or abort
    end)
  when 'statuses'
    system('exit 3')
    puts $?.exitstatus
    system('kill -TERM $$')
    puts $?.termsig
    pid = spawn('kill -STOP $$; exit 4')
    puts Process.wait2(pid, Process::WUNTRACED)[1].stopsig
    Process.kill(:CONT, pid)
    puts Process.wait2(pid)[1].exitstatus
    exit 5
  end
end
