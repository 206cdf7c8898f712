require 'etc'
require 'fileutils'
require 'minitest'
require 'open3'
require 'tmpdir'

# Who a test's processes run as: the present user and, if that is root, also `nobody`.
class TestUser
  YAMA = '/proc/sys/kernel/yama/ptrace_scope'.freeze
  # Most of an installed Ruby's files, and none that a target needs.
  NOT_COPIED = %w[share include lib/ruby/gems lib/*.a lib/ruby/*/rdoc lib/ruby/*/rubygems lib/ruby/*/bundler].freeze

  attr_reader :name

  def initialize(name, account = nil)
    @name = name
    @account = account
    @copies = {}
    @ruby_commands = {}
  end

  def root? = !@account && Process.euid.zero?

  # Put before a command, this runs it as the user.
  def prefix = @account ? %W[setpriv --reuid=#{@account.uid} --regid=#{@account.gid} --clear-groups] : []

  # The same for memprof. Under Yama an ordinary user needs a capability to trace a sibling.
  def tracer_prefix
    restricted = @account && File.exist?(YAMA) && File.read(YAMA).to_i.positive?
    restricted ? [*prefix, '--inh-caps=+sys_ptrace', '--ambient-caps=+sys_ptrace'] : prefix
  end

  def give(path)
    FileUtils.chown_R(@account.uid, @account.gid, path) if @account
  end

  # The path of a file or folder if the user can read it, and else that of a copy. Never write to it.
  def reach(path)
    @copies[path] ||= !@account || system(*prefix, 'test', '-r', path) ? path : copy(path)
  end

  def ruby_command(ruby)
    @ruby_commands[ruby.name] ||= begin
      program, *flags = ruby.command
      home = File.dirname(program, 2)
      reach(home) == home ? ruby.command : [program.sub(home, reach(home)), *moved_library(ruby, home), *flags]
    end
  end

  private

  # A copied Ruby still looks for its standard library in the old place.
  def moved_library(ruby, home)
    return [] if ruby.bare

    load_path = IO.popen([ruby.command.first, '--disable-gems', '-e', 'puts $:'], &:readlines)
    ['--disable-gems', *load_path.map { "-I#{_1.chomp.sub(home, reach(home))}" }]
  end

  def copy(path)
    folder = Dir.mktmpdir('memprof-copy-')
    Minitest.after_run { FileUtils.rm_rf(folder) }
    name = File.basename(path)
    pack = ['tar', '-cC', File.dirname(path), *NOT_COPIED.map { "--exclude=#{name}/#{_1}" }, name]
    raise "cannot copy #{path}" unless Open3.pipeline(pack, ['tar', '-xC', folder]).all?(&:success?)

    system('chmod', '-R', 'a+rX', folder, exception: true)
    File.join(folder, name)
  end

  PRESENT = new(Process.euid.zero? ? 'root' : 'user')
  NOBODY = (new('nobody', Etc.getpwnam('nobody')) if Process.euid.zero?)
  ALL = [PRESENT, *NOBODY].freeze
end
