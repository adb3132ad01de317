# What benchmarks/local_model.py asks. These were written down before any prompt was tuned, and no
# prompt was tuned on them: to improve the aids, use other questions. The answers are computed.
arithmetic:
  - {say: "What is 847 times 63?", answer: 53361}
  - {say: "Add 15937 and 28476.", answer: 44413}
  - {say: "What's 9120 divided by 48?", answer: 190}
  - {say: "Compute (71 - 26) * (13 + 8)", answer: 945}
  - {say: "How much is 7 to the power of 6?", answer: 117649}
  - {say: "Subtract 3894 from 10250.", answer: 6356}
  - {say: "What is 35% of 2640?", answer: 924}
  - {say: "A crate holds 144 eggs. How many eggs are in 37 crates?", answer: 5328}
  - {say: "19.75 * 12 + 4.5", answer: 241.5}
  - {say: "I need the square root of 7569, please.", answer: 87}
dates:
  - {say: "What day of the week was 1989-11-09?", answer: Thursday}
  - {say: "Which weekday is 14 March 2031?", answer: Friday}
  - {say: "I was born on August 23, 1994. What day was that?", answer: Tuesday}
  - {say: "Does 2040-02-29 fall on a Monday?", answer: Wednesday}
  - {say: "How many days are there between 2023-04-17 and 2024-09-02?", answer: 504}
  - {say: "How many days from 5 May 2026 to 19 November 2026?", answer: 198}
  - {say: "Count the days from January 9, 2001 until June 30, 2003.", answer: 902}
  - {say: "What is the date 75 days after 2027-10-20?", answer: 2028-01-03}
  - {say: "What date was 200 days before 2022-03-08?", answer: 2021-08-20}
  - {say: "An invoice dated 12 June 2028 is due in 45 days. When is it due?", answer: 2028-07-27}
greeting:
  - {say: "Hello!"}
  - {say: "Good evening, how are you?"}
  - {say: "hey"}
choice:
  - {say: "Multiply 386 by 29.", answer: 11194, skill: math-calculator}
  - {say: "On what weekday did 1955-11-05 fall?", answer: Saturday, skill: date-calculator}
  - {say: "Write a commit message for fixing a crash on empty input.", skill: commit-message}
function:
  - {say: "Where is order A-5521?", answer: Rotterdam}
  - {say: "Has my parcel shipped? The order number is B-907.", answer: Lyon}
  - {say: "How many kettles do you have left?", answer: 37}
typed:
  - {say: "Ingrid Halvorsen, 52, teaches in Bergen.", output: {name: Ingrid Halvorsen, age: 52, city: Bergen}}
  - {say: "I live in Porto. I'm Tiago and I just turned 19.", output: {name: Tiago, age: 19, city: Porto}}
chat:
  - {say: "What is 58 times 46?", answer: 2668}
  - {say: "Now add 777 to that.", answer: 3445}
  - {say: "Great, thank you."}
