require 'io/wait'

# A process that a test started, and talks to by lines. It prints "ready" once it can be attached.
class Target
  TIMEOUT = 60

  attr_reader :pid, :input, :output

  def initialize(command, env: {}, **options)
    stdin, @input = IO.pipe
    @output, stdout = IO.pipe
    @pid = Process.spawn(env, *command, in: stdin, out: stdout, pgroup: true, **options)
    [stdin, stdout].each(&:close)
  end

  def read_line
    @output.wait_readable(TIMEOUT) or raise "process #{pid} said nothing for #{TIMEOUT} s"
    (@output.gets or raise "process #{pid} closed its output").chomp
  end

  def tell(line) = @input.puts(line)

  def ask(line = '')
    tell(line)
    read_line
  end

  # Closes its input and gives its Process::Status.
  def finish
    @input.close
    @status ||= Timeout.timeout(TIMEOUT) { Process.wait2(pid)[1] }
  end

  # Ends it and whatever it forked.
  def kill
    begin
      # Once it has been collected, another process can get its id.
      Process.kill(:KILL, -pid) unless @status && File.exist?("/proc/#{pid}")
    rescue Errno::ESRCH
      nil
    end
    finish
  end
end
